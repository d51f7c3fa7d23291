/* Shared by store.c and commit.c. */
#pragma once

#include "io/store/store.h"
#include "io/system/file.h"

/* Once a table has committed, this file says so: a catalog that then lacks the table has been lost
 * or damaged, and its files must not be taken for the leftovers of a killed run. Its time is that
 * of the last removal of leftovers. */
#define RB_COMMITTED_MARK "committed"

typedef struct rb_table_entry {
    rb_store_table table;
    struct rb_table_entry *next;
    rb_file *lock;
    bool made_folder;
    struct timespec folder_changed; /* before it was locked */

    rb_manifest **states; /* NULL until needed; and from the current one on, until all are read */
    bool has_all_states;
    int state_count;
    int state_capacity;
    int committed_count; /* the states after these were put */
    bool revised;

    rb_segment_ref *written; /* by this store; `stripes` is not known here */
    int written_count;
    int written_capacity;

    rb_segment **open;
    int open_count;
    int open_capacity;
} rb_table_entry;

struct rb_store {
    const char *folder;
    rb_arena *arena;
    rb_catalog *catalog;
    rb_flusher
        *flusher; /* for all segments, so that nothing waits for the disk before the commit */
    rb_names names;
    rb_manifest *manifests;
    int64_t last_commit;
    rb_table_entry *entries;
    bool made_folder;
    bool may_have_committed;
};

RB_CHECKED rb_status rb_store_read_states(rb_ctx *ctx, rb_table_entry *entry);
/* Does not allocate, so it may run as the arena ends. */
void rb_store_remove_written(const rb_table_entry *entry, const rb_segment_ref *written);

/* NULL if there is none. */
const rb_manifest *rb_store_manifest_named(rb_names names, const rb_manifest *manifests,
                                           const char *name);
bool rb_store_holds_table_files(const char *path, bool *empty);
