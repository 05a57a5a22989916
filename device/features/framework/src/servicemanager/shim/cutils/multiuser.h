#pragma once

#include <cutils/android_filesystem_config.h>

#define multiuser_get_app_id(uid) ((uid) % AID_USER)
