/* A rollback journal, not WAL: it takes as many syncs for one commit per process, a reader needs
 * no right to write, and no commit rests in a second file whose damage SQLite would pass over.
 * Transactions last milliseconds, as nothing but the catalog is touched within one. */
#include "io/store/catalog.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/store/codec.h"
#include "io/system/file.h"

enum { APPLICATION_ID = 0x52424254, PATIENCE_SECONDS = 60, PAUSE_MICROS = 500 };

static const char schema_sql[] =
    "CREATE TABLE commits(id INTEGER PRIMARY KEY, seconds INTEGER, command TEXT, tables TEXT,"
    " report TEXT, checksum INTEGER);"
    "CREATE TABLE states(name TEXT, number INTEGER, manifest BLOB, checksum INTEGER,"
    " PRIMARY KEY(name, number)) WITHOUT ROWID;"
    "CREATE TABLE tables(name TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID;"
    "PRAGMA application_id = 0x52424254";

#define SELECT_COMMITS "SELECT id, seconds, command, tables, report, checksum FROM commits"

struct rb_catalog {
    const char *folder;
    const char *path;
    const atomic_int *cancel;
    sqlite3 *db;
    double waiting_since;
};

static void close_catalog(void *resource) { sqlite3_close_v2(((rb_catalog *)resource)->db); }

rb_status rb_catalog_of(rb_ctx *ctx, const char *folder, rb_catalog **out) {
    RB_NEW(ctx, *out, 1);
    **out = (rb_catalog){.folder = folder, .cancel = ctx->env->cancel};
    /* With "./" before it, no name is taken for a URI. */
    RB_FORMAT(ctx, (*out)->path, "%s%s/" RB_CATALOG_NAME, strncmp(folder, "file:", 5) ? "" : "./",
              folder);
    return rb_defer(ctx, close_catalog, *out);
}

static rb_status fail_damaged(rb_ctx *ctx, const rb_catalog *self, const char *how) {
    return RB_FAIL(ctx, RB_FAILED, "%s is damaged: %s; restore it from a backup", self->path, how);
}

static rb_status checked(rb_ctx *ctx, const rb_catalog *self, int code) {
    if (code == SQLITE_OK || code == SQLITE_DONE || code == SQLITE_ROW)
        return RB_OK;
    if (code == SQLITE_BUSY) {
        RB_TRY(rb_check_cancelled(ctx));
        return RB_FAIL(ctx, RB_BUSY, "%s is locked by another program; try again", self->path);
    }
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
        code == SQLITE_CONSTRAINT)
        return fail_damaged(ctx, self, sqlite3_errmsg(self->db));
    int detail = sqlite3_extended_errcode(self->db);
    if (detail == SQLITE_READONLY_ROLLBACK)
        return RB_FAIL(ctx, RB_FAILED,
                       "%s holds an interrupted commit, which only a user who may write there can "
                       "take back; have one run `rabbet show %s`",
                       self->path, self->folder);
    if (detail == SQLITE_IOERR_DIR_FSYNC)
        return RB_FAIL(ctx, RB_FAILED,
                       "cannot sync %s, so a power cut could undo the last change to its catalog; "
                       "see to the disk, and check `rabbet log` before a retry",
                       self->folder);
    errno = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(self->db) : 0;
    return errno
               ? RB_FAIL(ctx, RB_FAILED, "cannot use %s: %s (%m)", self->path, sqlite3_errstr(code))
               : RB_FAIL(ctx, RB_FAILED, "cannot use %s: %s", self->path, sqlite3_errstr(code));
}

static int keep_waiting(void *state, int attempts) {
    rb_catalog *self = state;
    if (attempts == 0)
        self->waiting_since = rb_seconds();
    usleep(PAUSE_MICROS);
    return !(self->cancel && *self->cancel) &&
           rb_seconds() - self->waiting_since < PATIENCE_SECONDS;
}

static rb_status execute(rb_ctx *ctx, rb_catalog *self, const char *sql) {
    return checked(ctx, self, sqlite3_exec(self->db, sql, NULL, NULL, NULL));
}

typedef rb_status (*row_fn)(rb_ctx *ctx, rb_catalog *self, sqlite3_stmt *row, void *state);

/* `kinds` has a letter for each parameter: i for an int64_t, t for text, b for an rb_bytes. */
static rb_status query(rb_ctx *ctx, rb_catalog *self, row_fn on_row, void *state, const char *sql,
                       const char *kinds, ...) {
    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(self->db, sql, -1, &statement, NULL);
    va_list values;
    va_start(values, kinds);
    for (int at = 1; code == SQLITE_OK && *kinds; at++, kinds++) {
        if (*kinds == 'i') {
            code = sqlite3_bind_int64(statement, at, va_arg(values, int64_t));
        } else if (*kinds == 't') {
            code =
                sqlite3_bind_text(statement, at, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else {
            rb_bytes bytes = va_arg(values, rb_bytes);
            code = sqlite3_bind_blob64(statement, at, bytes.data, bytes.size, SQLITE_STATIC);
        }
    }
    va_end(values);
    rb_status status = checked(ctx, self, code);
    while (status == RB_OK && (code = sqlite3_step(statement)) == SQLITE_ROW)
        status = on_row(ctx, self, statement, state);
    if (status == RB_OK)
        status = checked(ctx, self, code);
    sqlite3_finalize(statement);
    return status;
}

static rb_status read_number(rb_ctx *ctx, rb_catalog *self, sqlite3_stmt *row, void *number) {
    (void)ctx;
    (void)self;
    *(int64_t *)number = sqlite3_column_int64(row, 0);
    return RB_OK;
}

static rb_status read_text(rb_ctx *ctx, sqlite3_stmt *row, int column, const char **text) {
    const void *bytes = sqlite3_column_blob(row, column);
    size_t size = bytes ? (size_t)sqlite3_column_bytes(row, column) : 0;
    RB_ALLOCATED(ctx, *text, rb_arena_copy(ctx->arena, bytes, size));
    return RB_OK;
}

/* SQLite opens for reading alone what it may not write. Only EXTRA syncs the journal's removal,
 * which is the commit. */
static rb_status connect_catalog(rb_ctx *ctx, rb_catalog *self) {
    if (self->db)
        return RB_OK;
    RB_TRY(checked(ctx, self, sqlite3_open_v2(self->path, &self->db, SQLITE_OPEN_READWRITE, NULL)));
    sqlite3_busy_handler(self->db, keep_waiting, self);
    return execute(ctx, self, "PRAGMA synchronous = EXTRA; PRAGMA cell_size_check = ON");
}

/* Within a transaction. A catalog whose first commit never happened is empty. */
static rb_status check_version(rb_ctx *ctx, rb_catalog *self, bool *empty) {
    int64_t version = 0;
    int64_t application = 0;
    RB_TRY(query(ctx, self, read_number, &version, "PRAGMA user_version", ""));
    RB_TRY(query(ctx, self, read_number, &application, "PRAGMA application_id", ""));
    *empty = version == 0 && application == 0;
    if (!*empty && (application != APPLICATION_ID || version < 1))
        return fail_damaged(ctx, self, "it is not a rabbet catalog");
    if (version > RB_FORMAT_VERSION)
        return RB_FAIL(ctx, RB_FAILED,
                       "%s has format version %lld, newer than the version %d that this rabbet "
                       "knows; upgrade rabbet",
                       self->path, (long long)version, RB_FORMAT_VERSION);
    return RB_OK;
}

/* Starts a read transaction, unless there is nothing to read. */
static rb_status begin_reading(rb_ctx *ctx, rb_catalog *self, bool *empty) {
    *empty = true;
    if (!self->db && access(self->path, F_OK) != 0)
        return errno == ENOENT || errno == ENOTDIR ? RB_OK : rb_fail_errno(ctx, "open", self->path);
    RB_TRY(connect_catalog(ctx, self));
    RB_TRY(execute(ctx, self, "BEGIN"));
    RB_TRY(check_version(ctx, self, empty));
    return *empty ? execute(ctx, self, "COMMIT") : RB_OK;
}

static int64_t checksum_of_state(const char *table, int64_t number, rb_bytes manifest) {
    return (int64_t)rb_checksum(manifest.data, manifest.size,
                                rb_checksum(table, strlen(table), (uint64_t)number));
}

typedef struct {
    const char **names;
    rb_manifest *manifests;
    int count;
    int name_capacity;
    int capacity;
} state_list;

static rb_status read_state(rb_ctx *ctx, rb_catalog *self, sqlite3_stmt *row, void *state) {
    state_list *list = state;
    RB_GROW(ctx, list->names, list->count, list->name_capacity);
    RB_GROW(ctx, list->manifests, list->count, list->capacity);
    RB_TRY(read_text(ctx, row, 0, &list->names[list->count]));
    rb_bytes bytes = {.data = sqlite3_column_blob(row, 2)};
    bytes.size = (size_t)sqlite3_column_bytes(row, 2);
    rb_status status = RB_REFUSED;
    if (bytes.data &&
        sqlite3_column_int64(row, 3) ==
            checksum_of_state(list->names[list->count], sqlite3_column_int64(row, 1), bytes))
        status = rb_manifest_decode(ctx, bytes, &list->manifests[list->count++]);
    return status == RB_REFUSED ? fail_damaged(ctx, self, "a table's entry fails its checksum")
                                : status;
}

static int64_t checksum_of_commit(const rb_commit_entry *entry) {
    uint64_t checksum = rb_checksum(&entry->seconds, sizeof entry->seconds, (uint64_t)entry->id);
    const char *const texts[] = {entry->command, entry->tables, entry->report};
    for (int i = 0; i < RB_COUNT(texts); i++)
        checksum = rb_checksum(texts[i], strlen(texts[i]), checksum);
    return (int64_t)checksum;
}

typedef struct {
    rb_commit_entry *entries;
    int count;
    int capacity;
} commit_list;

static rb_status read_commit(rb_ctx *ctx, rb_catalog *self, sqlite3_stmt *row, void *state) {
    commit_list *list = state;
    RB_GROW(ctx, list->entries, list->count, list->capacity);
    rb_commit_entry *entry = &list->entries[list->count++];
    entry->id = sqlite3_column_int64(row, 0);
    entry->seconds = sqlite3_column_int64(row, 1);
    RB_TRY(read_text(ctx, row, 2, &entry->command));
    RB_TRY(read_text(ctx, row, 3, &entry->tables));
    RB_TRY(read_text(ctx, row, 4, &entry->report));
    if (sqlite3_column_int64(row, 5) != checksum_of_commit(entry))
        return fail_damaged(ctx, self, "a commit fails its checksum");
    return RB_OK;
}

rb_status rb_catalog_current(rb_ctx *ctx, rb_catalog *catalog, rb_names *tables,
                             rb_manifest **manifests, int64_t *commit) {
    state_list list = {0};
    commit_list newest = {0};
    bool empty;
    RB_TRY(begin_reading(ctx, catalog, &empty));
    if (!empty) {
        RB_TRY(query(ctx, catalog, read_state, &list,
                     "SELECT name, number, manifest, checksum FROM tables"
                     " LEFT JOIN states USING(name, number) ORDER BY name",
                     ""));
        RB_TRY(query(ctx, catalog, read_commit, &newest, SELECT_COMMITS " ORDER BY id DESC LIMIT 1",
                     ""));
        RB_TRY(execute(ctx, catalog, "COMMIT"));
    }
    *commit = 0;
    for (int i = 0; i < list.count; i++) {
        if (list.manifests[i].until_commit)
            return fail_damaged(ctx, catalog, "a table's entry points into the past");
        *commit = RB_MAX(*commit, list.manifests[i].commit);
    }
    if (!empty && (!newest.count || newest.entries->id != *commit))
        return fail_damaged(ctx, catalog, "its tables and its log disagree");
    *tables = (rb_names){list.names, list.count};
    *manifests = list.manifests;
    return RB_OK;
}

rb_status rb_catalog_states(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                            rb_manifest **manifests, int *count) {
    state_list list = {0};
    RB_TRY(
        query(ctx, catalog, read_state, &list,
              "SELECT name, number, manifest, checksum FROM states WHERE name = ? ORDER BY number",
              "t", table));
    *manifests = list.manifests;
    *count = list.count;
    return list.count ? RB_OK : fail_damaged(ctx, catalog, "a table's entries are missing");
}

rb_status rb_catalog_log(rb_ctx *ctx, rb_catalog *catalog, int64_t last,
                         rb_commit_entry **entries) {
    commit_list list = {0};
    if (last > 0)
        RB_TRY(query(ctx, catalog, read_commit, &list, SELECT_COMMITS " WHERE id <= ? ORDER BY id",
                     "i", last));
    *entries = list.entries;
    bool whole = list.count == last;
    for (int i = 0; i < list.count; i++)
        whole &= list.entries[i].id == i + 1;
    return whole ? RB_OK : fail_damaged(ctx, catalog, "its log has a gap");
}

static rb_status read_verdict(rb_ctx *ctx, rb_catalog *self, sqlite3_stmt *row, void *state) {
    (void)state;
    const char *verdict;
    RB_TRY(read_text(ctx, row, 0, &verdict));
    return strcmp(verdict, "ok") == 0 ? RB_OK : fail_damaged(ctx, self, verdict);
}

rb_status rb_catalog_check(rb_ctx *ctx, rb_catalog *catalog, int64_t last) {
    RB_TRY(query(ctx, catalog, read_verdict, NULL, "PRAGMA integrity_check(1)", ""));
    return rb_catalog_log(ctx, catalog, last, &(rb_commit_entry *){NULL});
}

rb_status rb_catalog_begin(rb_ctx *ctx, rb_catalog *catalog, rb_commit_entry *entry) {
    bool empty;
    /* SQLite would give the group no right to write, whatever the umask. And to open and close the
     * file here would drop the locks of every connection in this process. */
    if (!catalog->db && mknod(catalog->path, S_IFREG | 0666, 0) != 0 && errno != EEXIST)
        return rb_fail_errno(ctx, "create", catalog->path);
    RB_TRY(connect_catalog(ctx, catalog));
    RB_TRY(execute(ctx, catalog, "BEGIN IMMEDIATE"));
    RB_TRY(check_version(ctx, catalog, &empty));
    if (empty)
        RB_TRY(execute(ctx, catalog, schema_sql));
    /* The files of older formats stay as they are, but those of this commit are of the newest. */
    const char *stamp;
    RB_FORMAT(ctx, stamp, "PRAGMA user_version = %d", RB_FORMAT_VERSION);
    RB_TRY(execute(ctx, catalog, stamp));
    RB_TRY(query(ctx, catalog, read_number, &entry->id,
                 "SELECT ifnull(max(id), 0) + 1 FROM commits", ""));
    return query(ctx, catalog, NULL, NULL, "INSERT INTO commits VALUES(?, ?, ?, ?, ?, ?)", "iittti",
                 entry->id, entry->seconds, entry->command, entry->tables, entry->report,
                 checksum_of_commit(entry));
}

rb_status rb_catalog_oldest_number(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                                   int64_t *number) {
    return query(ctx, catalog, read_number, number, "SELECT min(number) FROM states WHERE name = ?",
                 "t", table);
}

rb_status rb_catalog_current_number(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                                    int64_t *number) {
    *number = 0;
    return query(ctx, catalog, read_number, number, "SELECT number FROM tables WHERE name = ?", "t",
                 table);
}

rb_status rb_catalog_put(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                         const rb_manifest *manifest) {
    rb_bytes bytes;
    RB_TRY(rb_manifest_encode(ctx, manifest, &bytes));
    RB_TRY(query(ctx, catalog, NULL, NULL, "REPLACE INTO states VALUES(?, ?, ?, ?)", "tibi", table,
                 manifest->number, bytes, checksum_of_state(table, manifest->number, bytes)));
    if (manifest->until_commit)
        return RB_OK;
    return query(ctx, catalog, NULL, NULL, "REPLACE INTO tables VALUES(?, ?)", "ti", table,
                 manifest->number);
}

rb_status rb_catalog_remove(rb_ctx *ctx, rb_catalog *catalog, const char *table, int64_t number) {
    return query(ctx, catalog, NULL, NULL, "DELETE FROM states WHERE name = ? AND number = ?", "ti",
                 table, number);
}

rb_status rb_catalog_commit(rb_ctx *ctx, rb_catalog *catalog) {
    return execute(ctx, catalog, "COMMIT");
}
