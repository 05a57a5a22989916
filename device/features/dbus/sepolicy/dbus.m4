# dbus_client(foo_t): joins the system bus. Messages to other domains need rules of their own.
define(`dbus_client', `
typeattribute $1 dbus_peer;
allow $1 self:unix_stream_socket socket_client;
')
