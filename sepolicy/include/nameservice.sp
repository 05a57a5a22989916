# getaddrinfo(): it lists the interfaces, and asks a name server.
allownet -protocol netlink use;
allownet -protocol tcp,udp -port 53 client;
