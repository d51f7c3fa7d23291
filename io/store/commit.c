/* Making changes durable, and letting go of what is no longer needed. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "io/store/store_private.h"
#include "kernel/text/calendar.h"

enum { FEW_STATES = 64, SWEEPS_PER_RETENTION = 16 };

/* What a commit does to one table. */
typedef struct {
    rb_table_entry *entry;
    bool *retained; /* for each state */
    rb_segment_ref *needed;
    int64_t needed_count;
} table_commit;

static bool has_changed(const rb_table_entry *entry) {
    return entry->state_count > entry->committed_count;
}

static bool may_hold_leftovers(const rb_table_entry *entry) {
    struct stat mark;
    const struct timespec *folder = &entry->folder_changed;
    return fstatat(entry->lock->fd, RB_COMMITTED_MARK, &mark, 0) != 0 ||
           (folder->tv_sec != mark.st_mtim.tv_sec ? folder->tv_sec > mark.st_mtim.tv_sec
                                                  : folder->tv_nsec > mark.st_mtim.tv_nsec);
}

/* To tell which files are unneeded takes all retained states. Where those are many, only some
 * commits read them, so that a commit costs the same however long the retention is. */
static rb_status read_states_if_due(rb_ctx *ctx, rb_table_entry *entry) {
    if (entry->has_all_states || !entry->committed_count)
        return rb_store_read_states(ctx, entry);
    const rb_manifest *before = entry->states[0];
    const rb_manifest *after = entry->table.current;
    int64_t oldest;
    RB_TRY(rb_catalog_oldest_number(ctx, entry->table.store->catalog, entry->table.name, &oldest));
    int64_t retained = before->number - oldest;
    int64_t period = 1;
    while (retained >= FEW_STATES && period * 2 <= retained / SWEEPS_PER_RETENTION)
        period *= 2;
    bool is_due = before->number / period != after->number / period ||
                  before->retain_seconds != after->retain_seconds || may_hold_leftovers(entry);
    return is_due ? rb_store_read_states(ctx, entry) : RB_OK;
}

static bool is_recent(const rb_manifest *state, const rb_manifest *current, int64_t now) {
    if (current->retains_by_date && state->dated && current->dated &&
        (current->date.value - state->date.value) * RB_SECONDS_PER_DAY > current->retain_seconds)
        return false;
    return !state->until_commit ? current->retain_seconds > 0
                                : now - state->until_seconds < current->retain_seconds;
}

/* A state that never was current for anyone is kept only as the start of a day. The newest day's
 * start is always kept, so that a scheduler's retry works under any --retain. */
static void choose_retained(const table_commit *self, int64_t now) {
    const rb_table_entry *entry = self->entry;
    const rb_manifest *current = entry->table.current;
    for (int i = entry->state_count - 1; i >= 0; i--) {
        const rb_manifest *state = entry->states[i];
        bool wanted = i < entry->committed_count;
        for (int later = i + 1; later < entry->state_count && !wanted; later++)
            wanted = self->retained[later] && entry->states[later]->before_date == state->number;
        self->retained[i] = i == entry->state_count - 1 || state->number == current->before_date ||
                            (wanted && is_recent(state, current, now));
    }
}

static int by_id(const void *left, const void *right) {
    uint64_t a = ((const rb_segment_ref *)left)->id;
    uint64_t b = ((const rb_segment_ref *)right)->id;
    return (a > b) - (a < b);
}

static const rb_segment_ref *find_needed(const table_commit *self, uint64_t id) {
    return bsearch(&(rb_segment_ref){.id = id}, self->needed, (size_t)self->needed_count,
                   sizeof *self->needed, by_id);
}

static bool is_on(const rb_shelf *shelf, int near, uint64_t id) {
    return near < shelf->count && shelf->segments[near].id == id;
}

static rb_status list_needed(rb_ctx *ctx, table_commit *self) {
    const rb_table_entry *entry = self->entry;
    int64_t capacity = 0;
    RB_GROW(ctx, self->needed, self->needed_count, capacity);
    const rb_manifest *before = NULL;
    for (int i = 0; i < entry->state_count; i++) {
        if (!self->retained[i])
            continue;
        for (int kind = 0; kind < RB_SHELVES; kind++) {
            const rb_shelf *shelf = &entry->states[i]->shelves[kind];
            for (int at = 0; at < shelf->count; at++) {
                if (before && is_on(&before->shelves[kind], at, shelf->segments[at].id))
                    continue;
                RB_GROW(ctx, self->needed, self->needed_count, capacity);
                self->needed[self->needed_count++] = shelf->segments[at];
            }
        }
        before = entry->states[i];
    }
    qsort(self->needed, (size_t)self->needed_count, sizeof *self->needed, by_id);
    return RB_OK;
}

typedef struct {
    const char **paths;
    int count;
    int capacity;
} path_list;

static rb_status add_path(rb_ctx *ctx, path_list *list, const char *path) {
    RB_GROW(ctx, list->paths, list->count, list->capacity);
    list->paths[list->count++] = path;
    return RB_OK;
}

static rb_status list_unsynced(rb_ctx *ctx, const table_commit *self, path_list *list) {
    const rb_table_entry *entry = self->entry;
    int before = list->count;
    for (int i = 0; i < entry->written_count; i++) {
        const rb_segment_ref *ref = find_needed(self, entry->written[i].id);
        for (int stripe = 0; ref && stripe < ref->stripes; stripe++) {
            const char *path;
            RB_TRY(rb_segment_path(ctx, entry->table.folder, ref, stripe, &path));
            RB_TRY(add_path(ctx, list, path));
        }
    }
    if (list->count > before)
        RB_TRY(add_path(ctx, list, entry->table.folder));
    if (entry->committed_count > 0 && !entry->made_folder)
        return RB_OK;
    const char *parent;
    RB_FORMAT(ctx, parent, "%s/..", entry->table.store->folder);
    if (entry->table.store->last_commit == 0 && access(parent, R_OK) == 0)
        RB_TRY(add_path(ctx, list, parent));
    return add_path(ctx, list, entry->table.store->folder);
}

/* The end of the call would spend this time too, and now the disk is still at work. */
static void unmap_pages(const rb_store *store) {
    for (const rb_table_entry *entry = store->entries; entry; entry = entry->next)
        for (int i = 0; i < entry->open_count; i++)
            for (int stripe = 0; stripe < entry->open[i]->ref.stripes; stripe++) {
                rb_bytes file = entry->open[i]->files[stripe];
                (void)madvise((void *)file.data, file.size, MADV_DONTNEED);
            }
}

static rb_status sync_path(rb_ctx *ctx, void *state, int64_t part) {
    return rb_path_sync(ctx, ((const path_list *)state)->paths[part]);
}

/* The lock does not reach another machine that mounts the folder, nor outlast the folder. */
static rb_status require_sole_writer(rb_ctx *ctx, const rb_table_entry *entry) {
    int64_t number;
    RB_TRY(rb_catalog_current_number(ctx, entry->table.store->catalog, entry->table.name, &number));
    if (number == (entry->committed_count ? entry->states[entry->committed_count - 1]->number : 0))
        return RB_OK;
    return RB_FAIL(ctx, RB_BUSY,
                   "%s was changed by a process that its lock does not reach; write a warehouse "
                   "from one machine only",
                   entry->table.folder);
}

static rb_status record_states(rb_ctx *ctx, const table_commit *self,
                               const rb_commit_entry *commit) {
    const rb_table_entry *entry = self->entry;
    rb_catalog *catalog = entry->table.store->catalog;
    RB_TRY(require_sole_writer(ctx, entry));
    for (int i = 0; i < entry->state_count; i++) {
        rb_manifest state = *entry->states[i];
        if (!self->retained[i]) {
            RB_TRY(rb_catalog_remove(ctx, catalog, entry->table.name, state.number));
            continue;
        }
        if (state.until_commit && !entry->revised)
            continue;
        state.commit = state.commit ? state.commit : commit->id;
        state.created_commit = state.created_commit ? state.created_commit : commit->id;
        if (!state.until_commit && i + 1 < entry->state_count) {
            state.until_commit = commit->id;
            state.until_seconds = commit->seconds;
        }
        RB_TRY(rb_catalog_put(ctx, catalog, entry->table.name, &state));
    }
    return RB_OK;
}

static rb_status remove_unneeded(rb_ctx *ctx, const table_commit *self) {
    const rb_table_entry *entry = self->entry;
    const char **names;
    int count;
    RB_TRY(rb_folder_list(ctx, entry->table.folder, &names, &count));
    for (int i = 0; i < count; i++) {
        uint64_t id;
        if (rb_segment_id_of(names[i], &id) && !find_needed(self, id) &&
            unlinkat(entry->lock->fd, names[i], 0) != 0)
            return rb_fail_errno(ctx, "remove an old file from", entry->table.folder);
    }
    return RB_OK;
}

static rb_status sweep(rb_ctx *ctx, const table_commit *self) {
    const rb_table_entry *entry = self->entry;
    const char *path;
    RB_FORMAT(ctx, path, "%s/" RB_COMMITTED_MARK, entry->table.folder);
    rb_file *mark;
    RB_TRY(rb_file_open(ctx, path, O_RDONLY | O_CREAT, &mark));
    if (entry->has_all_states)
        RB_TRY(remove_unneeded(ctx, self));
    for (int i = 0; i < entry->written_count && !entry->has_all_states; i++)
        if (!find_needed(self, entry->written[i].id))
            rb_store_remove_written(entry, &entry->written[i]);
    (void)futimens(mark->fd, NULL);
    /* Erased bytes must not come back after a power cut. */
    return entry->revised ? rb_file_sync(ctx, entry->lock) : RB_OK;
}

static rb_status remove_if_unborn(rb_ctx *ctx, const char *folder, const char *name) {
    rb_store *store;
    rb_status status = rb_store_open(ctx, folder, (rb_names){&name, 1}, &store);
    if (status != RB_OK || store->entries->table.current)
        return status == RB_BUSY ? RB_OK : status;
    store->entries->made_folder = true;
    return remove_unneeded(
        ctx, &(table_commit){.entry = store->entries, .needed = &(rb_segment_ref){0}});
}

rb_status rb_store_remove_unborn(rb_ctx *ctx, const rb_store *store) {
    const char **names;
    int count;
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    RB_TRY(rb_folder_list(ctx, store->folder, &names, &count));
    for (int i = 0; i < count; i++) {
        const char *path;
        RB_FORMAT(&scope, path, "%s/%s", store->folder, names[i]);
        if (names[i][0] != '.' &&
            !rb_store_manifest_named(store->names, store->manifests, names[i]) &&
            rb_store_holds_table_files(path, &(bool){false}))
            RB_TRY(remove_if_unborn(&scope, store->folder, names[i]));
        rb_arena_reset(scope.arena);
    }
    return RB_OK;
}

static rb_status plan(rb_ctx *ctx, const rb_store *store, int64_t now, table_commit **tables,
                      rb_names *names) {
    int capacity = 0;
    for (rb_table_entry *entry = store->entries; entry; entry = entry->next) {
        if (!has_changed(entry))
            continue;
        RB_TRY(read_states_if_due(ctx, entry));
        RB_GROW(ctx, *tables, names->count, capacity);
        table_commit *table = &(*tables)[names->count];
        *table = (table_commit){.entry = entry};
        RB_NEW(ctx, table->retained, entry->state_count);
        choose_retained(table, now);
        RB_TRY(list_needed(ctx, table));
        names->count++;
    }
    RB_ALLOC(ctx, names->items, names->count);
    for (int i = 0; i < names->count; i++)
        names->items[names->count - 1 - i] = (*tables)[i].entry->table.name;
    return RB_OK;
}

rb_status rb_store_commit(rb_ctx *ctx, rb_store *store, const char *command, const char *report,
                          int64_t *commit) {
    rb_commit_entry entry = {.seconds = time(NULL), .command = command, .report = report};
    table_commit *tables = NULL;
    rb_names names = {0};
    *commit = 0;
    RB_TRY(plan(ctx, store, entry.seconds, &tables, &names));
    /* What made this run needless may be a commit that was killed before its last sync. */
    if (names.count == 0)
        return store->last_commit ? rb_path_sync(ctx, store->folder) : RB_OK;
    RB_TRY(rb_names_join(ctx, names, &entry.tables));

    rb_phase(ctx, "sync", NULL);
    unmap_pages(store);
    path_list unsynced = {0};
    for (int i = 0; i < names.count; i++)
        RB_TRY(list_unsynced(ctx, &tables[i], &unsynced));
    RB_TRY(rb_parallel(ctx, unsynced.count, sync_path, &unsynced));
    RB_TRY(rb_flusher_finish(ctx, store->flusher));

    rb_phase(ctx, "commit", NULL);
    RB_TRY(rb_catalog_begin(ctx, store->catalog, &entry));
    for (int i = 0; i < names.count; i++)
        RB_TRY(record_states(ctx, &tables[i], &entry));
    RB_TRY(rb_check_cancelled(ctx));
    store->may_have_committed = true;
    RB_TRY(rb_catalog_commit(ctx, store->catalog));
    *commit = entry.id;

    for (int i = 0; i < names.count; i++)
        if (sweep(ctx, &tables[i]) != RB_OK)
            rb_warn(ctx, "%s; the next commit will try again", ctx->error->message);
    rb_phase(ctx, NULL, NULL);
    return RB_OK;
}
