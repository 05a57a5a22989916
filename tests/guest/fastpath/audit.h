/* Reads the kernel's audit records as an audit daemon does, so that none is dropped. */
#pragma once

void audit_start(void);

/* Puts a line among the records. Works in any process. */
void audit_note(const char *text);

/* Adds to the report all AVC records and notes up to now. */
void audit_drain(void);
