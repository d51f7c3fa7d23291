/* The names of the tables that change events belong to. */
#pragma once

#include "io/json/node.h"
#include "kernel/base/names.h"

/* A part that the event does not name is empty. */
typedef struct {
    rb_bytes database;
    rb_bytes schema;
    rb_bytes name;
} rb_event_table;

RB_INLINE bool rb_event_table_equal(const rb_event_table *a, const rb_event_table *b) {
    return rb_json_equal(a->name, b->name) && rb_json_equal(a->database, b->database) &&
           rb_json_equal(a->schema, b->schema);
}

/* Whether `names` is empty or has the table's, with or without its database and schema. */
bool rb_event_table_is_among(const rb_event_table *table, rb_names names);
/* Appends `database.schema.name`. */
RB_CHECKED rb_status rb_event_table_print(rb_ctx *ctx, const rb_event_table *table, rb_buffer *out);

enum { RB_LISTED_TABLES = 32 };

/* The first tables that events change. */
typedef struct {
    rb_event_table items[RB_LISTED_TABLES];
    int count;
    bool more;
} rb_table_list;

/* The position of the table, which is added if it is new and there is room; else -1. */
int rb_table_list_add(rb_table_list *list, const rb_event_table *table);
