/* What an app is: a shared object that defines app_main(). zygote has the rest of this directory
 * loaded already, so an app may call it without linking it. */
#pragma once

/* Runs with the app's uid and domain, in its data directory. argv[0] is the package name and the
 * rest comes from `am start`. syslog() is open under the package name. */
int app_main(int argc, char **argv);
