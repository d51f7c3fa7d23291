#include "io/source/listing.h"

#include <errno.h>
#include <sys/stat.h>

#include "io/system/file.h"
#include "kernel/text/ascii.h"
#include "kernel/text/utf8.h"

enum { DEEPEST_FOLDER = 32 };

typedef struct {
    rb_listed_file *files;
    int count;
    int capacity;
} listing;

static bool ends_with(const char *name, const char *end) {
    return strlen(name) >= strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
}

bool rb_name_is_passed_over(const char *name) {
    return name[0] == '.' || (name[0] == '_' && !strchr(name, '=')) || ends_with(name, ".crc") ||
           ends_with(name, "$folder$");
}

/* Undoes Hive's percent escapes. */
static rb_status unescape(rb_ctx *ctx, rb_bytes text, const char *path, rb_cell *out) {
    char *plain;
    RB_NEW(ctx, plain, text.size + 1);
    uint32_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool escape = text.data[i] == '%' && i + 2 < text.size;
        int high = escape ? rb_hex_digit(text.data[i + 1]) : -1;
        int low = escape ? rb_hex_digit(text.data[i + 2]) : -1;
        escape = high >= 0 && low >= 0;
        plain[size++] = (char)(escape ? high * 16 + low : text.data[i]);
        i += escape ? 2 : 0;
    }
    *out = (rb_cell){plain, size, RB_CELL_QUOTED};
    if (!rb_utf8_is_valid(plain, size))
        return RB_FAIL(ctx, RB_REFUSED, "%s: the folder's name is not UTF-8; rename it", path);
    return RB_OK;
}

static rb_status add_partition(rb_ctx *ctx, const char *name, const char *path,
                               const rb_partition_step **partition) {
    const char *equals = strchr(name, '=');
    if (!equals || equals == name)
        return RB_OK;
    rb_partition_step *step;
    rb_cell column;
    RB_NEW(ctx, step, 1);
    RB_TRY(unescape(ctx, (rb_bytes){name, (size_t)(equals - name)}, path, &column));
    if (strcmp(equals + 1, "__HIVE_DEFAULT_PARTITION__") != 0)
        RB_TRY(unescape(ctx, rb_bytes_of(equals + 1), path, &step->value));
    step->name = column.data;
    step->outer = *partition;
    *partition = step;
    return RB_OK;
}

static rb_status add_file(rb_ctx *ctx, listing *list, rb_listed_file file) {
    RB_GROW(ctx, list->files, list->count, list->capacity);
    list->files[list->count++] = file;
    return RB_OK;
}

static rb_status examine(rb_ctx *ctx, const char *path, struct stat *facts) {
    if (stat(path, facts) == 0)
        return RB_OK;
    bool missing = errno == ENOENT || errno == ENOTDIR;
    rb_status status = rb_fail_errno(ctx, "read", path);
    return missing ? RB_REFUSED : status;
}

static rb_status add_folder(rb_ctx *ctx, listing *list, const char *folder,
                            const rb_partition_step *partition, int depth) {
    if (depth > DEEPEST_FOLDER)
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s: folders nest more than %d deep; look for a link that loops", folder,
                       DEEPEST_FOLDER);
    const char **names;
    int count;
    RB_TRY(rb_folder_list(ctx, folder, &names, &count));
    for (int i = 0; i < count; i++) {
        if (rb_name_is_passed_over(names[i]))
            continue;
        const char *path;
        struct stat facts;
        RB_FORMAT(ctx, path, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", names[i]);
        RB_TRY(examine(ctx, path, &facts));
        if (S_ISREG(facts.st_mode))
            RB_TRY(add_file(ctx, list, (rb_listed_file){path, false, partition}));
        if (!S_ISDIR(facts.st_mode))
            continue;
        const rb_partition_step *inner = partition;
        RB_TRY(add_partition(ctx, names[i], path, &inner));
        RB_TRY(add_folder(ctx, list, path, inner, depth + 1));
    }
    return RB_OK;
}

rb_status rb_list_files(rb_ctx *ctx, rb_names paths, bool path_partitions, rb_listed_file **files,
                        int *count) {
    listing list = {0};
    for (int i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        struct stat facts = {.st_mode = S_IFIFO};
        if (strcmp(path, "-") != 0)
            RB_TRY(examine(ctx, path, &facts));
        const rb_partition_step *partition = NULL;
        if (path_partitions)
            RB_TRY(add_partition(ctx, basename(path), path, &partition));
        if (S_ISDIR(facts.st_mode))
            RB_TRY(add_folder(ctx, &list, path, partition, 0));
        else
            RB_TRY(add_file(ctx, &list, (rb_listed_file){path, !S_ISREG(facts.st_mode), NULL}));
    }
    *files = list.files;
    *count = list.count;
    return RB_OK;
}
