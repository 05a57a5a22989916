/* Limits on input. docs/reference/init-language.md states them; a test holds it to this file. */
#pragma once

#define RC_MAX_FILE_BYTES 1048576
#define RC_MAX_LINE_BYTES 8192
#define RC_MAX_WORDS 256
#define RC_MAX_IMPORT_DEPTH 16
#define RC_MAX_FILES 4096
#define RC_MAX_MOUNT_OPTIONS 4095
#define RC_MAX_GROUPS 32
#define RC_MAX_DESCRIPTORS 64
#define RC_MAX_KEYCODES 8
#define RC_MAX_KEYCODE 767
#define RC_MAX_SERVICE_NAME 91

#define PROPERTY_MAX_NAME 255
#define PROPERTY_MAX_VALUE 91
#define PROPERTY_MAX_READ_ONLY_VALUE 4096
#define PROPERTY_MAX_TOTAL_BYTES 1048576
#define MAX_QUEUED_EVENTS 4096
