# Sets of permissions, for use in rules: allow foo_t foo_data_t:file file_read;

define(`file_read', `{ getattr open read ioctl lock map watch }')
define(`file_append', `{ getattr open append ioctl lock }')
define(`file_write', `{ getattr open write append ioctl lock }')
define(`file_edit', `{ file_read file_write }')
define(`file_manage', `{ file_edit create setattr link unlink rename }')
define(`file_execute', `{ file_read execute }')

define(`dir_search', `{ getattr search }')
define(`dir_list', `{ dir_search open read ioctl lock watch }')
define(`dir_edit', `{ dir_list write add_name remove_name }')
define(`dir_manage', `{ dir_edit create setattr rename reparent rmdir }')

define(`link_read', `{ getattr read }')

# A socket that was handed over; one of its own; one that it accepts connections on.
define(`socket_use', `{ read write getattr setattr getopt setopt ioctl shutdown }')
define(`socket_client', `{ socket_use create connect }')
define(`socket_server', `{ socket_client bind listen accept }')

# Sets of classes.
define(`plain_files', `{ file lnk_file sock_file fifo_file }')
define(`device_files', `{ chr_file blk_file }')
