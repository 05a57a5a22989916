#include "rc/table.h"

#include "rc/base.h"

static struct table_entry **bucket_of(struct table *table, const char *name)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619U;
    return &table->buckets[hash % COUNT_OF(table->buckets)];
}

void *table_find(struct table *table, const char *name)
{
    struct table_entry *entry = *bucket_of(table, name);
    while (entry && !equal(entry->name, name))
        entry = entry->next;
    return entry;
}

void table_add(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = bucket_of(table, entry->name);
    entry->next = *bucket;
    *bucket = entry;
}
