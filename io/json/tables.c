#include "io/json/tables.h"

#include "io/json/names.h"

/* Takes `part` and the dot before it off the end of `name`, if it is there. */
static bool take_part(rb_bytes *name, rb_bytes part) {
    if (part.size == 0 || part.size > name->size)
        return false;
    size_t rest = name->size - part.size;
    if (!rb_json_same_name((rb_bytes){name->data + rest, part.size}, part) ||
        (rest > 0 && name->data[rest - 1] != '.'))
        return false;
    name->size = rest > 0 ? rest - 1 : 0;
    return true;
}

static bool is_named(const rb_event_table *table, const char *name) {
    rb_bytes rest = rb_bytes_of(name);
    if (!take_part(&rest, table->name))
        return false;
    take_part(&rest, table->schema);
    take_part(&rest, table->database);
    return rest.size == 0;
}

bool rb_event_table_is_among(const rb_event_table *table, rb_names names) {
    for (int at = 0; at < names.count; at++)
        if (is_named(table, names.items[at]))
            return true;
    return names.count == 0;
}

rb_status rb_event_table_print(rb_ctx *ctx, const rb_event_table *table, rb_buffer *out) {
    const rb_bytes qualifiers[] = {table->database, table->schema};
    for (int at = 0; at < RB_COUNT(qualifiers); at++) {
        RB_TRY(rb_buffer_add(ctx, out, qualifiers[at].data, qualifiers[at].size));
        RB_TRY(rb_buffer_add(ctx, out, ".", qualifiers[at].size > 0));
    }
    return rb_buffer_add(ctx, out, table->name.data, table->name.size);
}

int rb_table_list_add(rb_table_list *list, const rb_event_table *table) {
    for (int at = 0; at < list->count; at++)
        if (rb_event_table_equal(&list->items[at], table))
            return at;
    if (list->count == RB_LISTED_TABLES) {
        list->more = true;
        return -1;
    }
    list->items[list->count] = *table;
    return list->count++;
}
