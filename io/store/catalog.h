/* catalog.sqlite: the log of commits, each table's retained manifests, and which one is current.
 * SQLite does not notice damaged content, so every row carries a checksum. */
#pragma once

#include "io/store/manifest.h"

enum { RB_FORMAT_VERSION = 2 };
#define RB_CATALOG_NAME "catalog.sqlite"

typedef struct rb_catalog rb_catalog;

/* Touches no file until it is used. Closed when ctx->arena ends. */
RB_CHECKED rb_status rb_catalog_of(rb_ctx *ctx, const char *folder, rb_catalog **out);

/* The tables and their current manifests, as of one commit; none if there is no catalog. */
RB_CHECKED rb_status rb_catalog_current(rb_ctx *ctx, rb_catalog *catalog, rb_names *tables,
                                        rb_manifest **manifests, int64_t *commit);
/* Oldest first. */
RB_CHECKED rb_status rb_catalog_states(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                                       rb_manifest **manifests, int *count);

typedef struct {
    int64_t id;
    int64_t seconds;
    const char *command;
    const char *tables; /* as rb_names_join gives them */
    const char *report;
} rb_commit_entry;

/* The commits from 1 to `last`. */
RB_CHECKED rb_status rb_catalog_log(rb_ctx *ctx, rb_catalog *catalog, int64_t last,
                                    rb_commit_entry **entries);
RB_CHECKED rb_status rb_catalog_check(rb_ctx *ctx, rb_catalog *catalog, int64_t last);

/* A write transaction, which makes the catalog if need be. Begin sets entry->id. */
RB_CHECKED rb_status rb_catalog_begin(rb_ctx *ctx, rb_catalog *catalog, rb_commit_entry *entry);
/* Both give 0 if there is no such table. */
RB_CHECKED rb_status rb_catalog_oldest_number(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                                              int64_t *number);
RB_CHECKED rb_status rb_catalog_current_number(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                                               int64_t *number);
RB_CHECKED rb_status rb_catalog_put(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                                    const rb_manifest *manifest);
RB_CHECKED rb_status rb_catalog_remove(rb_ctx *ctx, rb_catalog *catalog, const char *table,
                                       int64_t number);
RB_CHECKED rb_status rb_catalog_commit(rb_ctx *ctx, rb_catalog *catalog);
