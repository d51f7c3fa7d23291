#include "drivers/job/needs.h"

#include <fnmatch.h>

#include "kernel/reshape/union.h"

static bool is_pattern(const char *name) { return strchr(name, '*') && !strstr(name, RB_COMPUTED); }

bool rb_name_matches(const char *pattern, const char *name) {
    if (!is_pattern(pattern))
        return rb_name_equal(pattern, name);
    return !strstr(name, RB_COMPUTED) && fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static rb_need *find_named(const rb_needs *needs, const char *name) {
    for (int i = 0; i < needs->count; i++)
        if (rb_name_equal(needs->items[i].name, name))
            return &needs->items[i];
    return NULL;
}

const rb_need *rb_needs_find(const rb_needs *needs, const char *name) {
    const rb_need *found = find_named(needs, name);
    for (int i = 0; !found && i < needs->count; i++)
        if (rb_name_matches(needs->items[i].name, name))
            found = &needs->items[i];
    return found;
}

rb_status rb_needs_add(rb_ctx *ctx, rb_needs *needs, rb_need need) {
    rb_need *known = find_named(needs, need.name);
    if (!known) {
        RB_GROW(ctx, needs->items, needs->count, needs->capacity);
        needs->items[needs->count++] = need;
        return RB_OK;
    }
    known->asked = need.asked ? need.asked : known->asked;
    known->type = known->type ? known->type : need.type;
    known->key |= need.key;
    known->secret |= need.secret;
    return RB_OK;
}

rb_status rb_needs_add_keys(rb_ctx *ctx, rb_needs *needs, rb_names keys, const rb_yaml *asked) {
    for (int i = 0; i < keys.count; i++)
        RB_TRY(rb_needs_add(ctx, needs,
                            (rb_need){.name = keys.items[i], .asked = asked, .key = true}));
    return RB_OK;
}

rb_status rb_needs_pass(rb_ctx *ctx, rb_needs *needs, const rb_needs *from, rb_names except,
                        bool firm) {
    for (int i = 0; i < from->count; i++) {
        rb_need need = from->items[i];
        need.asked = firm ? need.asked : NULL;
        if (rb_names_find(except, need.name) < 0)
            RB_TRY(rb_needs_add(ctx, needs, need));
    }
    return RB_OK;
}

rb_status rb_needs_add_term(rb_ctx *ctx, rb_needs *needs, const rb_term *term, rb_need result) {
    if (!term->expr)
        return RB_OK;
    rb_names read = {0};
    rb_names masked = {0};
    RB_TRY(rb_expr_columns(ctx, term->expr, &read));
    RB_TRY(rb_expr_masked_columns(ctx, term->expr, &masked));
    for (int i = 0; i < read.count; i++) {
        rb_need need = term->column ? result : (rb_need){.secret = result.secret};
        need.name = read.items[i];
        need.asked = term->yaml;
        need.secret |= rb_names_find(masked, need.name) >= 0;
        RB_TRY(rb_needs_add(ctx, needs, need));
    }
    return RB_OK;
}

rb_status rb_needs_add_terms(rb_ctx *ctx, rb_needs *needs, rb_terms terms) {
    for (int i = 0; i < terms.count; i++)
        RB_TRY(rb_needs_add_term(ctx, needs, &terms.items[i], (rb_need){0}));
    return RB_OK;
}

rb_status rb_needs_add_types(rb_ctx *ctx, rb_needs *needs, rb_schema stored) {
    for (const rb_field *field = stored.fields; field && field < stored.fields + stored.count;
         field++)
        if (field->type.kind != RB_NULL && rb_needs_find(needs, field->name))
            RB_TRY(rb_needs_add(ctx, needs, (rb_need){.name = field->name, .type = &field->type}));
    return RB_OK;
}

static bool has_pattern(const rb_needs *needs) {
    for (int i = 0; i < needs->count; i++)
        if (is_pattern(needs->items[i].name))
            return true;
    return false;
}

rb_status rb_needs_wanted(rb_ctx *ctx, const rb_needs *needs, rb_names *wanted) {
    wanted->count = has_pattern(needs) ? 0 : needs->count;
    RB_ALLOC(ctx, wanted->items, wanted->count);
    for (int i = 0; i < wanted->count; i++)
        wanted->items[i] = needs->items[i].name;
    return RB_OK;
}

rb_status rb_needs_check(rb_ctx *ctx, const rb_needs *needs, const rb_stream *rows) {
    for (int i = 0; i < needs->count; i++) {
        rb_need need = needs->items[i];
        int *at;
        if (need.asked && !is_pattern(need.name))
            RB_TRY(rb_yaml_blame(
                ctx, need.asked,
                rb_schema_resolve(ctx, &rows->schema, (rb_names){&need.name, 1}, rows->name, &at)));
    }
    return RB_OK;
}

rb_status rb_needs_trim(rb_ctx *ctx, const rb_needs *needs, rb_stream **rows) {
    RB_TRY(rb_needs_check(ctx, needs, *rows));
    const rb_schema *all = &(*rows)->schema;
    rb_schema kept = {0};
    int *columns;
    RB_ALLOC(ctx, kept.fields, all->count);
    RB_ALLOC(ctx, columns, all->count);
    for (int i = 0; i < all->count; i++) {
        const rb_field *field = &all->fields[i];
        bool named = field->role == RB_ROLE_DATA || field->role == RB_ROLE_ABSENT;
        if (!named || rb_needs_find(needs, field->name)) {
            columns[kept.count] = i;
            kept.fields[kept.count++] = *field;
        }
    }
    return kept.count == all->count ? RB_OK : rb_stream_project(ctx, *rows, kept, columns, rows);
}

rb_status rb_needs_stand_in(rb_ctx *ctx, const rb_needs *needs, const char *name, rb_stream **out) {
    const char *envelope[] = {"_op", "_ts", "_position", "_table"};
    rb_schema schema = {0};
    RB_ALLOC(ctx, schema.fields, needs->count);
    for (rb_role role = RB_ROLE_DATA; role <= RB_ROLE_ENVELOPE; role++)
        for (int i = 0; i < needs->count; i++) {
            const rb_need *need = &needs->items[i];
            bool wraps = rb_names_find((rb_names){envelope, RB_COUNT(envelope)}, need->name) >= 0;
            if (!is_pattern(need->name) && wraps == (role == RB_ROLE_ENVELOPE))
                schema.fields[schema.count++] = (rb_field){.name = need->name, .role = role};
        }
    return rb_stream_empty(ctx, schema, name, out);
}
