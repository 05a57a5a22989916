#pragma once

/* Boots from the rc file `path`, and serves until the power goes. */
_Noreturn void run_as_init(const char *path);
