/* A hash table by name. Its entries are the first member of the things that it finds, so adding
 * one allocates nothing and cannot fail. */
#pragma once

struct table_entry {
    struct table_entry *next;
    const char *name;
};

struct table {
    struct table_entry *buckets[512];
};

void *table_find(struct table *table, const char *name);
void table_add(struct table *table, struct table_entry *entry);
