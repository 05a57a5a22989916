#include "cmd/relabel_pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Room for the deepest tree that PATH_MAX allows; musl's default is 128 KiB. */
#define STACK_BYTES (1 << 20)

struct directory {
    struct directory *next;
    char path[];
};

struct link {
    ino_t inode;
    const char *context;
    char *path;
};

struct pool {
    const struct relabel *caller;
    struct relabel job;
    unsigned workers;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t work_or_end;
    struct directory *queue;
    unsigned queued, busy;
    struct link *links;
    size_t link_count, link_capacity;
    bool failed;
};

static void on_changed(void *data, const char *path, const char *from, const char *to)
{
    const struct relabel *caller = ((struct pool *)data)->caller;

    if (caller->changed)
        caller->changed(caller->data, path, from, to);
}

static void on_failed(void *data, const char *path, const char *cause)
{
    struct pool *pool = data;

    pthread_mutex_lock(&pool->lock);
    pool->failed = true;
    pthread_mutex_unlock(&pool->lock);
    if (pool->caller->failed)
        pool->caller->failed(pool->caller->data, path, cause);
}

/* A short queue keeps every worker fed; beyond that, each walks what it finds by itself. */
static bool on_directory(void *data, const char *path)
{
    struct pool *pool = data;
    struct directory *directory = NULL;
    size_t size = strlen(path) + 1;

    pthread_mutex_lock(&pool->lock);
    if (pool->queued < 4 * (pool->workers - 1) && (directory = malloc(sizeof(*directory) + size))) {
        memcpy(directory->path, path, size);
        directory->next = pool->queue;
        pool->queue = directory;
        pool->queued++;
        pthread_cond_signal(&pool->work_or_end);
    }
    pthread_mutex_unlock(&pool->lock);
    return directory;
}

static void on_hard_link(void *data, const char *path, const struct stat *status,
                         const char *context)
{
    struct pool *pool = data;
    char *copy = NULL;

    pthread_mutex_lock(&pool->lock);
    if (pool->link_count == pool->link_capacity) {
        size_t capacity = 2 * pool->link_capacity + 16;
        struct link *links = realloc(pool->links, capacity * sizeof(*links));

        if (links) {
            pool->links = links;
            pool->link_capacity = capacity;
        }
    }
    if (pool->link_count < pool->link_capacity && (copy = strdup(path)))
        pool->links[pool->link_count++] = (struct link){status->st_ino, context, copy};
    pthread_mutex_unlock(&pool->lock);
    if (!copy)
        on_failed(pool, path, "out of memory");
}

/* Entered and left with the lock held. */
static void finish_task(struct pool *pool)
{
    if (--pool->busy == 0 && !pool->queue)
        pthread_cond_broadcast(&pool->work_or_end);
}

static void *work(void *data)
{
    struct pool *pool = data;

    pthread_mutex_lock(&pool->lock);
    while (pool->queue || pool->busy) {
        struct directory *directory = pool->queue;

        if (!directory) {
            pthread_cond_wait(&pool->work_or_end, &pool->lock);
            continue;
        }
        pool->queue = directory->next;
        pool->queued--;
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        relabel_entries(&pool->job, directory->path);
        free(directory);
        pthread_mutex_lock(&pool->lock);
        finish_task(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Threads that cannot be had only make it slower. Returns how many run. */
static unsigned start_helpers(struct pool *pool, pthread_t *threads)
{
    pthread_attr_t attributes;
    unsigned count = 0;

    if (pthread_attr_init(&attributes))
        return 0;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (count + 1 < pool->workers && !pthread_create(&threads[count], &attributes, work, pool))
        count++;
    pthread_attr_destroy(&attributes);
    return count;
}

static int by_inode_and_path(const void *left, const void *right)
{
    const struct link *a = left, *b = right;

    if (a->inode != b->inode)
        return a->inode < b->inode ? -1 : 1;
    return strcmp(a->path, b->path);
}

static void label_hard_links(struct pool *pool)
{
    struct link *links = pool->links;

    pool->job.hard_link = NULL;
    qsort(links, pool->link_count, sizeof(*links), by_inode_and_path);
    for (size_t first = 0, end = 0; first < pool->link_count; first = end) {
        bool agree = true;

        for (; end < pool->link_count && links[end].inode == links[first].inode; end++)
            agree = agree && links[end].context == links[first].context;
        if (agree)
            relabel_path(&pool->job, links[first].path);
        for (size_t i = first; i < end; i++) {
            if (!agree)
                on_failed(pool, links[i].path,
                          "left as it is: its hard links call for other labels");
            free(links[i].path);
        }
    }
    free(links);
}

bool relabel_in_parallel(const struct relabel *job, const char *path, unsigned workers)
{
    struct pool pool = {
        .caller = job,
        .job = *job,
        .workers = workers < RELABEL_MAX_WORKERS ? workers : RELABEL_MAX_WORKERS,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_or_end = PTHREAD_COND_INITIALIZER,
        .busy = 1,
    };
    pthread_t helpers[RELABEL_MAX_WORKERS];

    pool.job.data = &pool;
    pool.job.changed = on_changed;
    pool.job.failed = on_failed;
    pool.job.hand_over = workers > 1 ? on_directory : NULL;
    pool.job.hard_link = on_hard_link;

    unsigned started = job->recursive ? start_helpers(&pool, helpers) : 0;
    relabel_path(&pool.job, path);
    pthread_mutex_lock(&pool.lock);
    finish_task(&pool);
    pthread_mutex_unlock(&pool.lock);
    work(&pool);
    while (started)
        pthread_join(helpers[--started], NULL);

    if (pool.links)
        label_hard_links(&pool);
    return !pool.failed;
}
