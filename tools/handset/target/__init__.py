"""Running devices: what any of them can do, and each way to reach one."""
