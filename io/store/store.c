#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/store/store_private.h"

rb_status rb_random_id(rb_ctx *ctx, uint64_t *id) {
    return getrandom(id, sizeof *id, 0) == sizeof *id ? RB_OK
                                                      : rb_fail_errno(ctx, "get", "random bytes");
}

static rb_status check_name(rb_ctx *ctx, const char *name) {
    bool fits = *name && *name != '.' && strlen(name) < NAME_MAX &&
                strncmp(name, RB_CATALOG_NAME, strlen(RB_CATALOG_NAME)) != 0;
    for (const char *letter = name; *letter; letter++)
        fits &= *letter != '/' && (unsigned char)*letter >= ' ';
    if (fits)
        return RB_OK;
    return RB_FAIL(ctx, RB_USAGE,
                   "\"%s\" cannot name a table: it must not start with a dot or " RB_CATALOG_NAME
                   ", nor hold a slash or a control character",
                   name);
}

bool rb_store_holds_table_files(const char *path, bool *empty) {
    DIR *folder = opendir(path);
    *empty = folder != NULL;
    if (!folder)
        return false;
    bool ours = false;
    for (const struct dirent *entry; !ours && (entry = readdir(folder));) {
        *empty &= entry->d_name[0] == '.';
        ours = strcmp(entry->d_name, RB_COMMITTED_MARK) == 0 ||
               rb_segment_id_of(entry->d_name, &(uint64_t){0});
    }
    closedir(folder);
    return ours;
}

bool rb_store_is_table_folder(const char *path) {
    bool empty;
    errno = 0;
    return rb_store_holds_table_files(path, &empty) || empty;
}

static rb_status add_entry(rb_ctx *ctx, rb_store *store, const char *name, rb_table_entry **out) {
    RB_TRY(check_name(ctx, name));
    rb_table_entry *entry;
    RB_NEW(ctx, entry, 1);
    entry->table.store = store;
    RB_FORMAT(ctx, entry->table.name, "%s", name);
    RB_FORMAT(ctx, entry->table.folder, "%s/%s", store->folder, name);
    entry->next = store->entries;
    store->entries = *out = entry;
    return RB_OK;
}

void rb_store_remove_written(const rb_table_entry *entry, const rb_segment_ref *written) {
    char name[RB_SEGMENT_NAME_BYTES];
    for (int stripe = 0; stripe < RB_MAX_STRIPES; stripe++) {
        rb_segment_name(written, stripe, name);
        if (unlinkat(entry->lock->fd, name, 0) != 0)
            break;
    }
}

/* After a commit that failed, the catalog may still name the files, so they stay. The explicit
 * unlock is for a child that inherited the descriptor. */
static void release_table(void *resource) {
    const rb_table_entry *entry = resource;
    const rb_store *store = entry->table.store;
    for (int i = 0; i < entry->written_count && !store->may_have_committed; i++)
        rb_store_remove_written(entry, &entry->written[i]);
    if (entry->made_folder)
        rmdir(entry->table.folder);
    flock(entry->lock->fd, LOCK_UN);
}

static void release_folder(void *resource) {
    const rb_store *store = resource;
    if (store->made_folder)
        rmdir(store->folder);
}

static bool is_missing(const char *path) { return access(path, F_OK) != 0 && errno == ENOENT; }

/* A first load that fails takes its empty folders away, perhaps from under this one. */
static rb_status try_lock(rb_ctx *ctx, rb_table_entry *entry) {
    rb_store_table *table = &entry->table;
    table->store->made_folder |= is_missing(table->store->folder);
    entry->made_folder |= is_missing(table->folder);
    RB_TRY(rb_folder_make(ctx, table->store->folder, true));
    RB_TRY(rb_folder_make(ctx, table->folder, false));
    RB_TRY(rb_file_open(ctx, table->folder, O_RDONLY | O_DIRECTORY, &entry->lock));
    if (flock(entry->lock->fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK
                   ? RB_FAIL(ctx, RB_BUSY, "%s is busy: another process is writing it; try again",
                             table->folder)
                   : rb_fail_errno(ctx, "lock", table->folder);
    struct stat held;
    struct stat named;
    table->locked = fstat(entry->lock->fd, &held) == 0 && stat(table->folder, &named) == 0 &&
                    held.st_ino == named.st_ino && held.st_nlink > 0;
    if (!table->locked)
        return RB_OK;
    entry->folder_changed = held.st_mtim;
    return rb_defer(ctx, release_table, entry);
}

static rb_status lock_table(rb_ctx *ctx, rb_table_entry *entry) {
    enum { ATTEMPTS = 20 };
    for (int attempt = 1; attempt <= ATTEMPTS && !entry->table.locked; attempt++) {
        rb_status status = try_lock(ctx, entry);
        if (status != RB_FAILED || errno != ENOENT || attempt == ATTEMPTS)
            RB_TRY(status);
    }
    return entry->table.locked
               ? RB_OK
               : RB_FAIL(ctx, RB_BUSY, "%s is busy; try again", entry->table.folder);
}

const rb_manifest *rb_store_manifest_named(rb_names names, const rb_manifest *manifests,
                                           const char *name) {
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return &manifests[i];
    return NULL;
}

/* What looks like damage may be the work of a writer that has committed since. */
static rb_status require_unchanged(rb_ctx *ctx, const rb_store_table *table) {
    rb_names names;
    rb_manifest *manifests;
    RB_TRY(rb_catalog_current(ctx, table->store->catalog, &names, &manifests, &(int64_t){0}));
    const rb_manifest *now = rb_store_manifest_named(names, manifests, table->name);
    if (!now || now->commit <= table->store->last_commit)
        return RB_OK;
    return RB_FAIL(ctx, RB_BUSY, "%s changed while it was being read; try again", table->folder);
}

static rb_status is_marked(rb_ctx *ctx, const rb_store *store, const char *name, bool *marked) {
    const char *mark;
    RB_FORMAT(ctx, mark, "%s/%s/" RB_COMMITTED_MARK, store->folder, name);
    *marked = access(mark, F_OK) == 0;
    return RB_OK;
}

static rb_status attach_manifest(rb_ctx *ctx, rb_table_entry *entry) {
    const rb_store *store = entry->table.store;
    bool lost = false;
    entry->table.current =
        rb_store_manifest_named(store->names, store->manifests, entry->table.name);
    if (entry->table.current)
        return RB_OK;
    bool is_foreign = entry->table.locked && !rb_store_is_table_folder(entry->table.folder);
    if (is_foreign && errno)
        return rb_fail_errno(ctx, "list", entry->table.folder);
    if (is_foreign)
        return RB_FAIL(ctx, RB_USAGE,
                       "%s holds files that are not a table's; name a new table, as in "
                       "`rabbet merge WAREHOUSE/TABLE INPUT`",
                       entry->table.folder);
    RB_TRY(is_marked(ctx, store, entry->table.name, &lost));
    if (!lost)
        return RB_OK;
    RB_TRY(require_unchanged(ctx, &entry->table));
    return RB_FAIL(ctx, RB_FAILED,
                   "%s/" RB_CATALOG_NAME
                   " is damaged or missing: it lacks the table in %s; restore "
                   "it from a backup, or move that folder away to start the table anew",
                   store->folder, entry->table.folder);
}

rb_status rb_store_open(rb_ctx *ctx, const char *folder, rb_names writes, rb_store **out) {
    rb_store *store;
    RB_NEW(ctx, store, 1);
    store->arena = ctx->arena;
    RB_FORMAT(ctx, store->folder, "%s", folder);
    RB_TRY(rb_defer(ctx, release_folder, store));
    RB_TRY(rb_flusher_begin(ctx, &store->flusher));
    for (int i = 0; i < writes.count; i++) {
        rb_table_entry *entry;
        RB_TRY(add_entry(ctx, store, writes.items[i], &entry));
        RB_TRY(lock_table(ctx, entry));
    }
    RB_TRY(rb_catalog_of(ctx, store->folder, &store->catalog));
    RB_TRY(rb_catalog_current(ctx, store->catalog, &store->names, &store->manifests,
                              &store->last_commit));
    for (rb_table_entry *entry = store->entries; entry; entry = entry->next)
        RB_TRY(attach_manifest(ctx, entry));
    *out = store;
    return RB_OK;
}

rb_arena *rb_store_arena(const rb_store *store) { return store->arena; }
rb_catalog *rb_store_catalog(const rb_store *store) { return store->catalog; }
rb_names rb_store_names(const rb_store *store) { return store->names; }
int64_t rb_store_last_commit(const rb_store *store) { return store->last_commit; }

rb_status rb_store_find(rb_ctx *ctx, rb_store *store, const char *name, rb_store_table **out) {
    rb_table_entry *entry = store->entries;
    while (entry && strcmp(entry->table.name, name) != 0)
        entry = entry->next;
    if (!entry) {
        rb_ctx owner = rb_ctx_in(ctx, store->arena);
        RB_TRY(add_entry(&owner, store, name, &entry));
        RB_TRY(attach_manifest(&owner, entry));
    }
    *out = &entry->table;
    return RB_OK;
}

rb_status rb_store_require_whole(rb_ctx *ctx, rb_store *store) {
    const char **names;
    int count;
    RB_TRY(rb_folder_list(ctx, store->folder, &names, &count));
    for (int i = 0; i < count; i++) {
        bool marked;
        RB_TRY(is_marked(ctx, store, names[i], &marked));
        if (marked && names[i][0] != '.')
            RB_TRY(rb_store_find(ctx, store, names[i], &(rb_store_table *){NULL}));
    }
    return RB_OK;
}

rb_status rb_store_read_states(rb_ctx *ctx, rb_table_entry *entry) {
    const rb_store_table *table = &entry->table;
    const rb_manifest *committed =
        rb_store_manifest_named(table->store->names, table->store->manifests, table->name);
    if (entry->has_all_states || !committed) {
        entry->has_all_states = true;
        return RB_OK;
    }
    rb_ctx owner = rb_ctx_in(ctx, table->store->arena);
    rb_manifest *manifests;
    int count;
    RB_TRY(rb_catalog_states(&owner, table->store->catalog, table->name, &manifests, &count));
    if (table->locked && manifests[count - 1].number != committed->number) {
        RB_TRY(require_unchanged(ctx, table));
        return RB_FAIL(ctx, RB_FAILED,
                       "%s/" RB_CATALOG_NAME " is damaged: its entries for %s disagree; restore it "
                       "from a backup",
                       table->store->folder, table->name);
    }
    int put = entry->state_count - entry->committed_count;
    rb_manifest **states;
    RB_ALLOC(&owner, states, count + put);
    for (int i = 0; i < count + put; i++)
        states[i] = i < count ? &manifests[i] : entry->states[entry->committed_count + i - count];
    entry->states = states;
    entry->committed_count = count;
    entry->state_count = entry->state_capacity = count + put;
    entry->has_all_states = true;
    return RB_OK;
}

rb_status rb_store_states(rb_ctx *ctx, rb_store_table *table, const rb_manifest *const **states,
                          int *count) {
    rb_table_entry *entry = (rb_table_entry *)table;
    RB_TRY(rb_store_read_states(ctx, entry));
    *states = (const rb_manifest *const *)entry->states;
    *count = entry->state_count;
    return RB_OK;
}

static rb_status require_lock(rb_ctx *ctx, const rb_store_table *table) {
    return table->locked ? RB_OK
                         : RB_FAIL(ctx, RB_FAILED, "%s was not opened for writing", table->folder);
}

static rb_status copy_manifest(rb_ctx *ctx, const rb_store *store, const rb_manifest *from,
                               rb_manifest *to) {
    rb_ctx owner = rb_ctx_in(ctx, store->arena);
    rb_bytes bytes;
    RB_TRY(rb_manifest_encode(ctx, from, &bytes));
    return rb_manifest_decode(&owner, bytes, to);
}

rb_status rb_store_put(rb_ctx *ctx, rb_store_table *table, const rb_manifest *manifest) {
    rb_table_entry *entry = (rb_table_entry *)table;
    rb_ctx owner = rb_ctx_in(ctx, table->store->arena);
    RB_TRY(require_lock(ctx, table));
    if (entry->state_count == 0 && table->current) {
        RB_GROW(&owner, entry->states, entry->state_count, entry->state_capacity);
        entry->states[entry->state_count++] = (rb_manifest *)table->current;
        entry->committed_count = 1;
    }
    rb_manifest *state;
    RB_NEW(&owner, state, 1);
    RB_TRY(copy_manifest(ctx, table->store, manifest, state));
    state->number = table->current ? table->current->number + 1 : 1;
    state->created_commit = table->current ? table->current->created_commit : 0;
    state->commit = state->until_commit = state->until_seconds = 0;
    RB_GROW(&owner, entry->states, entry->state_count, entry->state_capacity);
    table->current = entry->states[entry->state_count++] = state;
    return RB_OK;
}

rb_status rb_store_revise(rb_ctx *ctx, rb_store_table *table, const rb_manifest *manifest) {
    rb_table_entry *entry = (rb_table_entry *)table;
    RB_TRY(require_lock(ctx, table));
    for (int i = 0; i < entry->state_count; i++)
        if (entry->states[i]->number == manifest->number)
            RB_TRY(copy_manifest(ctx, table->store, manifest, entry->states[i]));
    table->current = entry->states[entry->state_count - 1];
    entry->revised = true;
    return RB_OK;
}

rb_status rb_store_segment(rb_ctx *ctx, rb_store_table *table, const rb_segment_ref *ref,
                           const rb_segment **out) {
    rb_table_entry *entry = (rb_table_entry *)table;
    for (int i = 0; i < entry->open_count; i++)
        if (entry->open[i]->ref.id == ref->id) {
            *out = entry->open[i];
            return RB_OK;
        }
    rb_ctx owner = rb_ctx_in(ctx, table->store->arena);
    rb_segment *segment;
    RB_NEW(&owner, segment, 1);
    RB_GROW(&owner, entry->open, entry->open_count, entry->open_capacity);
    errno = 0;
    rb_status status = rb_segment_open(&owner, table->folder, ref, segment);
    if (status == RB_FAILED && errno == ENOENT)
        RB_TRY(require_unchanged(ctx, table));
    RB_TRY(status);
    *out = entry->open[entry->open_count++] = segment;
    return RB_OK;
}

rb_status rb_store_stack(rb_ctx *ctx, rb_store_table *table, const rb_shelf *shelves, int count,
                         const rb_layout *layout, rb_stack **out) {
    int total = 0;
    for (int i = 0; i < count; i++)
        total += shelves[i].count;
    const rb_segment **segments;
    RB_ALLOC(ctx, segments, total);
    total = 0;
    for (const rb_shelf *shelf = shelves; shelf < shelves + count; shelf++)
        for (int i = 0; i < shelf->count; i++)
            RB_TRY(rb_store_segment(ctx, table, &shelf->segments[i], &segments[total++]));
    return rb_segments_stack(ctx, segments, total, layout, table->folder, out);
}

rb_status rb_store_writer(rb_ctx *ctx, rb_store_table *table, rb_shelf_kind shelf,
                          const rb_layout *layout, bool has_ids, rb_segment_writer **out) {
    rb_table_entry *entry = (rb_table_entry *)table;
    rb_ctx owner = rb_ctx_in(ctx, table->store->arena);
    RB_TRY(require_lock(ctx, table));
    rb_segment_ref ref = {.shelf = (int32_t)shelf};
    RB_TRY(rb_random_id(ctx, &ref.id));
    RB_GROW(&owner, entry->written, entry->written_count, entry->written_capacity);
    entry->written[entry->written_count++] = ref;
    return rb_segment_begin(ctx, table->folder, ref, layout, has_ids, table->store->flusher, out);
}

/* Linux forgets a failed writeback once it drops the file's inode, and the sync at the commit would
 * then succeed. A map holds the inode, and needs no descriptor. */
rb_status rb_store_finish(rb_ctx *ctx, rb_store_table *table, rb_segment_writer *writer,
                          rb_segment_ref *ref) {
    RB_TRY(rb_segment_finish(ctx, writer, ref));
    return ref->rows ? rb_store_segment(ctx, table, ref, &(const rb_segment *){NULL}) : RB_OK;
}
