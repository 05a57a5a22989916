include $(sort $(wildcard */build.mk))
