/* A warehouse folder, seen as of one commit, and the changes made to it since.
 *
 *   1. A table has one writer: whoever holds the flock on its folder, which dies with its process.
 *   2. A segment is written once, under a name never used before, and never changed.
 *   3. Segments and their folder are synced before the catalog names them, and one SQLite
 *      transaction names the segments of all tables. A failed sync ends the run.
 *   4. Files go only after a commit, by the table's writer, and only those that no retained
 *      manifest names. That also removes what killed runs left.
 *   5. Readers lock no table. A map outlives its file, and a reader that finds a file gone before
 *      it could map it gets RB_BUSY and starts again from the newer commit. */
#pragma once

#include "io/store/catalog.h"
#include "io/store/segment.h"

typedef struct rb_store rb_store;

typedef struct {
    rb_store *store;
    const char *name;
    const char *folder;
    bool locked;
    const rb_manifest *current; /* NULL if the table does not exist */
} rb_store_table;

/* Everything that the store hands out lasts until ctx->arena ends. */
RB_CHECKED rb_status rb_store_open(rb_ctx *ctx, const char *folder, rb_names writes,
                                   rb_store **out);
rb_arena *rb_store_arena(const rb_store *store);
rb_catalog *rb_store_catalog(const rb_store *store);
/* Those that existed when it was opened, and the commit that it saw. */
rb_names rb_store_names(const rb_store *store);
int64_t rb_store_last_commit(const rb_store *store);

RB_CHECKED rb_status rb_store_find(rb_ctx *ctx, rb_store *store, const char *name,
                                   rb_store_table **out);

/* Fails if the folder holds a table that the catalog has lost. */
RB_CHECKED rb_status rb_store_require_whole(rb_ctx *ctx, rb_store *store);

/* The retained manifests, oldest first, those put since the last commit included. A commit that
 * follows lets go of all that is no longer needed, which for many states it would do only at times.
 */
RB_CHECKED rb_status rb_store_states(rb_ctx *ctx, rb_store_table *table,
                                     const rb_manifest *const **states, int *count);
/* Makes a copy of `manifest` the table's current state. */
RB_CHECKED rb_status rb_store_put(rb_ctx *ctx, rb_store_table *table, const rb_manifest *manifest);
/* Replaces the retained state with the same number. */
RB_CHECKED rb_status rb_store_revise(rb_ctx *ctx, rb_store_table *table,
                                     const rb_manifest *manifest);

RB_CHECKED rb_status rb_store_segment(rb_ctx *ctx, rb_store_table *table, const rb_segment_ref *ref,
                                      const rb_segment **out);
/* A stack, in ctx->arena, of the segments of `count` shelves. */
RB_CHECKED rb_status rb_store_stack(rb_ctx *ctx, rb_store_table *table, const rb_shelf *shelves,
                                    int count, const rb_layout *layout, rb_stack **out);
RB_CHECKED rb_status rb_store_writer(rb_ctx *ctx, rb_store_table *table, rb_shelf_kind shelf,
                                     const rb_layout *layout, bool has_ids,
                                     rb_segment_writer **out);
RB_CHECKED rb_status rb_store_finish(rb_ctx *ctx, rb_store_table *table, rb_segment_writer *writer,
                                     rb_segment_ref *ref);

/* Does nothing, and gives commit 0, if no state was put. The store may be used no further. */
RB_CHECKED rb_status rb_store_commit(rb_ctx *ctx, rb_store *store, const char *command,
                                     const char *report, int64_t *commit);

/* Removes what killed first loads left of tables that never came to be. */
RB_CHECKED rb_status rb_store_remove_unborn(rb_ctx *ctx, const rb_store *store);

/* Whether a folder within a warehouse is a table's, and not one of the user's own. Leaves errno
 * at 0 unless the folder could not be listed. */
bool rb_store_is_table_folder(const char *path);

RB_CHECKED rb_status rb_random_id(rb_ctx *ctx, uint64_t *id);
