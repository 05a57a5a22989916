/* The toolbox's commands that set file labels. */
#pragma once

int restorecon_main(int argc, char **argv);
int setfiles_main(int argc, char **argv);
