/* Which paths name warehouses and tables, and which tables belong to another. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "drivers/warehouse/warehouse.h"
#include "io/store/store.h"

/* The path's last name starts at `*name`, and the path ends at the result. */
static size_t find_last_name(const char *path, size_t *name) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    *name = end;
    while (*name > 0 && path[*name - 1] != '/')
        --*name;
    return end;
}

static bool has_entry(const char *folder, size_t length, const char *entry) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, entry) < PATH_MAX &&
           access(path, F_OK) == 0;
}

bool rb_is_warehouse(const char *path) { return has_entry(path, strlen(path), RB_CATALOG_NAME); }

bool rb_is_stored_table(const char *path) {
    size_t name;
    find_last_name(path, &name);
    bool in_warehouse = name ? has_entry(path, name, RB_CATALOG_NAME) : rb_is_warehouse(".");
    /* A misspelt table is best reported as one. */
    bool may_be_misspelt = name && !strchr(path + name, '.') && access(path, F_OK) != 0;
    return in_warehouse && path[name] != '.' &&
           (may_be_misspelt || rb_store_is_table_folder(path) || errno == ENOMEM);
}

rb_status rb_table_path_split(rb_ctx *ctx, const char *path, const char **warehouse,
                              const char **table) {
    size_t name;
    size_t end = find_last_name(path ? path : "", &name);
    if (name == end || (name == 0 && !rb_is_warehouse(".")) || rb_is_warehouse(path))
        return RB_FAIL(ctx, RB_USAGE,
                       "\"%s\" names no table; write WAREHOUSE/TABLE, as in dw/customer",
                       path ? path : "");
    RB_FORMAT(ctx, *warehouse, "%.*s", name > 1 ? (int)name - 1 : 1, name ? path : ".");
    RB_FORMAT(ctx, *table, "%.*s", (int)(end - name), path + name);
    return RB_OK;
}

bool rb_is_companion_of(const char *name, const char *table) {
    size_t length = strlen(table);
    return strncmp(name, table, length) == 0 &&
           strncmp(name + length, RB_COMPANION_MARK, strlen(RB_COMPANION_MARK)) == 0;
}

bool rb_is_companion(const char *name, rb_names tables) {
    for (int i = 0; i < tables.count; i++)
        if (rb_is_companion_of(name, tables.items[i]))
            return true;
    return false;
}
