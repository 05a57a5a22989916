/* The toolbox's clients of init. */
#pragma once

int getprop_main(int argc, char **argv);
int setprop_main(int argc, char **argv);
int start_main(int argc, char **argv);
int stop_main(int argc, char **argv);
int restart_main(int argc, char **argv);
int reboot_main(int argc, char **argv);
int poweroff_main(int argc, char **argv);
int initctl_main(int argc, char **argv);
