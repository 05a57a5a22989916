# Binder, and the services that servicemanager lists. service_contexts gives their names.

# binder_client(foo_t, bar_service_t, bar_t): finds that service, and calls the domain behind it.
define(`binder_client', `
typeattribute $1 binder_peer;
allow $1 $2:service_manager find;
allow $1 $3:binder call;
')

# binder_service(foo_t, foo_service_t): registers that service.
define(`binder_service', `
typeattribute $1 binder_peer;
allow $1 $2:service_manager add;
allow $1 servicemanager_t:binder transfer;
')
