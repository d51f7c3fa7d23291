#include "drivers/job/settings.h"

#include "kernel/text/parse.h"

static rb_status split_words(rb_ctx *ctx, const char *words, rb_names *out) {
    char *copy;
    RB_FORMAT(ctx, copy, "%s", words);
    *out = (rb_names){0};
    RB_ALLOC(ctx, out->items, strlen(words) / 2 + 1);
    char *rest;
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        out->items[out->count++] = word;
    return RB_OK;
}

static rb_status find_word(rb_ctx *ctx, const rb_yaml *at, const char *word, const char *words,
                           int *out) {
    rb_names known;
    RB_TRY(split_words(ctx, words, &known));
    rb_suggestion suggestion = {.word = word};
    for (*out = 0; *out < known.count; ++*out) {
        if (strcmp(known.items[*out], word) == 0)
            return RB_OK;
        rb_suggestion_offer(&suggestion, known.items[*out]);
    }
    if (suggestion.best)
        return RB_YAML_FAIL(ctx, at, "\"%s\" is unknown here; did you mean %s?", word,
                            suggestion.best);
    rb_yaml_refuse(ctx, at, "\"%s\" is unknown here; %s", word,
                   known.count ? "choose from" : "leave it out");
    for (int i = 0; i < known.count; i++)
        rb_append_message(ctx, "%s %s", i ? "," : "", known.items[i]);
    return RB_USAGE;
}

rb_status rb_expect_keys(rb_ctx *ctx, const rb_yaml *map, const char *known) {
    if (map->text && (!*map->text || strcmp(map->text, "true") == 0))
        return RB_OK;
    if (map->kind != RB_YAML_MAP)
        return RB_YAML_FAIL(ctx, map, "expected a map of settings (%s)", *known ? known : "none");
    for (int i = 0, at; i < map->count; i++)
        RB_TRY(find_word(ctx, map->keys[i], map->keys[i]->text, known, &at));
    return RB_OK;
}

rb_status rb_require(rb_ctx *ctx, const rb_yaml *map, const char *key, const rb_yaml **value) {
    *value = rb_yaml_get(map, key);
    if (!*value || ((*value)->text ? !*(*value)->text : (*value)->count == 0))
        return RB_YAML_FAIL(ctx, *value ? *value : map, "\"%s\" is missing", key);
    return RB_OK;
}

static rb_status refuse_parameter(rb_ctx *ctx, const rb_yaml *at, const char *name) {
    if (rb_name_equal(name, "date"))
        return RB_YAML_FAIL(ctx, at, "$date cannot stand here");
    return RB_YAML_FAIL(ctx, at, "there is no parameter $%s; declare it under params", name);
}

rb_status rb_text_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, const char **out) {
    if (!value)
        return RB_OK;
    if (!value->text)
        return RB_YAML_FAIL(ctx, value, "expected one value, not a list or a map");
    *out = value->text;
    if (value->text[0] != '$' || !value->text[1] || strchr(value->text, ' '))
        return RB_OK;
    int at = rb_names_find(job->parameter_names, value->text + 1);
    if (at < 0)
        return refuse_parameter(ctx, value, value->text + 1);
    *out = job->parameter_values.items[at];
    return RB_OK;
}

rb_status rb_number_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, int most, int *out) {
    const char *text = NULL;
    RB_TRY(rb_text_of(ctx, job, value, &text));
    if (text &&
        !(rb_parse_value(&RB_TYPE(RB_INT32), rb_bytes_of(text), out) && *out >= 1 && *out <= most))
        return RB_YAML_FAIL(ctx, value, "expected a number from 1 to %d, not \"%s\"", most, text);
    return RB_OK;
}

rb_status rb_choice_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, const char *choices,
                       int *out) {
    const char *text = NULL;
    RB_TRY(rb_text_of(ctx, job, value, &text));
    return text ? find_word(ctx, value, text, choices, out) : RB_OK;
}

rb_status rb_flag_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, bool *out) {
    int choice = *out;
    RB_TRY(rb_choice_of(ctx, job, value, "false true", &choice));
    *out = choice;
    return RB_OK;
}

rb_status rb_date_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, int32_t *out) {
    const char *text = NULL;
    RB_TRY(rb_text_of(ctx, job, value, &text));
    if (!text)
        return RB_OK;
    rb_moment moment;
    if (rb_parse_moment(ctx, "date", text, &moment) != RB_OK || moment.type.kind != RB_DATE)
        return RB_YAML_FAIL(ctx, value, "expected a date such as 2020-06-14, not \"%s\"", text);
    *out = (int32_t)moment.value;
    return RB_OK;
}

static rb_status add_entry(rb_ctx *ctx, rb_terms *terms, int *capacity, rb_term entry) {
    if (!*entry.name)
        return RB_YAML_FAIL(ctx, entry.yaml, "a name is missing");
    if (terms->count >= RB_MAX_COLUMNS)
        return RB_YAML_FAIL(ctx, entry.yaml, "a list may have at most %d names", RB_MAX_COLUMNS);
    for (int i = 0; i < terms->count; i++)
        if (rb_name_equal(terms->items[i].name, entry.name))
            return RB_YAML_FAIL(ctx, entry.yaml, "%s is given twice", entry.name);
    RB_GROW(ctx, terms->items, terms->count, *capacity);
    terms->items[terms->count++] = entry;
    return RB_OK;
}

static rb_status add_entries(rb_ctx *ctx, const rb_yaml *value, rb_terms *terms, int *capacity) {
    rb_names left;
    rb_names right;
    RB_TRY(rb_names_parse_pairs(ctx, value->text, &left, &right));
    for (int i = 0; i < left.count; i++)
        RB_TRY(add_entry(ctx, terms, capacity,
                         (rb_term){.name = left.items[i], .text = right.items[i], .yaml = value}));
    for (int i = 0; i < value->count; i++) {
        const rb_yaml *item = value->items[i];
        if (value->kind == RB_YAML_LIST)
            RB_TRY(add_entries(ctx, item, terms, capacity));
        else if (!item->text)
            return RB_YAML_FAIL(ctx, item, "expected one value, not a list or a map");
        else
            RB_TRY(add_entry(
                ctx, terms, capacity,
                (rb_term){.name = value->keys[i]->text, .text = item->text, .yaml = item}));
    }
    return RB_OK;
}

rb_status rb_entries_of(rb_ctx *ctx, const rb_yaml *value, rb_terms *out) {
    int capacity = 0;
    *out = (rb_terms){0};
    return value ? add_entries(ctx, value, out, &capacity) : RB_OK;
}

rb_status rb_pairs_of(rb_ctx *ctx, const rb_yaml *value, rb_names *left, rb_names *right) {
    rb_terms entries;
    RB_TRY(rb_entries_of(ctx, value, &entries));
    RB_ALLOC(ctx, left->items, entries.count);
    RB_ALLOC(ctx, right->items, entries.count);
    left->count = right->count = entries.count;
    for (int i = 0; i < entries.count; i++) {
        const rb_term *entry = &entries.items[i];
        left->items[i] = entry->name;
        right->items[i] = entry->text && *entry->text ? entry->text : entry->name;
    }
    return RB_OK;
}

rb_status rb_names_of(rb_ctx *ctx, const rb_yaml *value, rb_names *out) {
    rb_names right;
    RB_TRY(rb_pairs_of(ctx, value, out, &right));
    for (int i = 0; i < out->count; i++)
        if (right.items[i] != out->items[i])
            return RB_YAML_FAIL(ctx, value, "expected only names, but %s has a value",
                                out->items[i]);
    return RB_OK;
}

/* Gives the option each value, and each `name=value`, that `value` holds. */
static rb_status set_option(rb_ctx *ctx, const rb_job *job, const rb_option *option,
                            const rb_yaml *value, void *target) {
    const char *text;
    if (value->text || (option->kind != RB_OPTION_LIST && option->kind != RB_OPTION_REPEATED)) {
        RB_TRY(rb_text_of(ctx, job, value, &text));
        return rb_yaml_blame(ctx, value, rb_option_set(ctx, option, target, text));
    }
    for (int i = 0; i < value->count; i++) {
        if (value->kind == RB_YAML_LIST) {
            RB_TRY(set_option(ctx, job, option, value->items[i], target));
            continue;
        }
        if (!value->items[i]->text)
            return RB_YAML_FAIL(ctx, value->items[i], "expected one value, not a list or a map");
        RB_FORMAT(ctx, text, "%s=%s", value->keys[i]->text, value->items[i]->text);
        RB_TRY(rb_yaml_blame(ctx, value, rb_option_set(ctx, option, target, text)));
    }
    return RB_OK;
}

rb_status rb_options_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *map,
                        const rb_option_group *group, void *target, rb_buffer *known) {
    for (const rb_option *option = group->items; option < group->items + group->count; option++) {
        RB_TRY(rb_buffer_printf(ctx, known, " %s", option->name));
        const rb_yaml *value = rb_yaml_get(map, option->name);
        if (value)
            RB_TRY(set_option(ctx, job, option, value, target));
    }
    return RB_OK;
}

rb_status rb_quote_column(rb_ctx *ctx, const char *name, const char **out) {
    rb_buffer quoted = {0};
    RB_TRY(rb_buffer_add(ctx, &quoted, "\"", 1));
    for (; *name; name++)
        RB_TRY(rb_buffer_add(ctx, &quoted, *name == '"' ? "\"\"" : name, 1 + (*name == '"')));
    RB_TRY(rb_buffer_printf(ctx, &quoted, "\""));
    *out = quoted.data;
    return RB_OK;
}

static rb_status parse_term(rb_ctx *ctx, const rb_job *job, const rb_yaml *at, const char *text,
                            rb_term *out) {
    rb_expr *expr;
    RB_TRY(rb_yaml_blame(ctx, at, rb_expr_parse(ctx, text, &expr)));
    rb_names used = {0};
    RB_TRY(rb_expr_parameters(ctx, expr, &used));
    for (int i = 0; i < used.count; i++)
        if (!rb_name_equal(used.items[i], "date") &&
            rb_names_find(job->parameter_names, used.items[i]) < 0)
            return refuse_parameter(ctx, at, used.items[i]);

    *out = (rb_term){.text = text, .expr = expr, .yaml = at};
    rb_names read = {0};
    const char *quoted = "";
    RB_TRY(rb_expr_columns(ctx, expr, &read));
    if (read.count == 1)
        RB_TRY(rb_quote_column(ctx, read.items[0], &quoted));
    if (read.count == 1 && (rb_name_equal(text, read.items[0]) || rb_name_equal(text, quoted)))
        out->name = out->column = read.items[0];
    else
        RB_FORMAT(ctx, out->name, "%s" RB_COMPUTED, text);
    return RB_OK;
}

rb_status rb_term_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, rb_term *out) {
    if (!value)
        return RB_OK;
    if (!value->text)
        return RB_YAML_FAIL(ctx, value, "expected an expression, not a list or a map");
    return parse_term(ctx, job, value, value->text, out);
}

rb_status rb_term_of_column(rb_ctx *ctx, const rb_yaml *at, const char *column, rb_term *out) {
    const char *quoted;
    RB_TRY(rb_quote_column(ctx, column, &quoted));
    return parse_term(ctx, &(rb_job){0}, at, quoted, out);
}

rb_status rb_expressions_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, rb_terms *out) {
    *out = (rb_terms){0};
    if (!value)
        return RB_OK;
    bool is_list = value->kind == RB_YAML_LIST;
    out->count = is_list ? value->count : 1;
    RB_NEW(ctx, out->items, out->count);
    for (int i = 0; i < out->count; i++)
        RB_TRY(rb_term_of(ctx, job, is_list ? value->items[i] : value, &out->items[i]));
    return RB_OK;
}

rb_status rb_terms_of(rb_ctx *ctx, const rb_job *job, const rb_yaml *value, rb_terms *out) {
    RB_TRY(rb_entries_of(ctx, value, out));
    for (int i = 0; i < out->count; i++) {
        rb_term entry = out->items[i];
        if (entry.text && *entry.text)
            RB_TRY(parse_term(ctx, job, entry.yaml, entry.text, &out->items[i]));
        else if (strchr(entry.name, '('))
            return RB_YAML_FAIL(ctx, entry.yaml, "give the expression a name, as in NAME: %s",
                                entry.name);
        else if (!strchr(entry.name, '*'))
            RB_TRY(rb_term_of_column(ctx, entry.yaml, entry.name, &out->items[i]));
        out->items[i].name = entry.name;
    }
    return RB_OK;
}

rb_status rb_call_of(rb_ctx *ctx, const rb_job *job, const rb_term *entry, const char *functions,
                     int *function, rb_term *argument) {
    const char *text = entry->text ? entry->text : "";
    const char *open = strchr(text, '(');
    size_t length = strlen(text);
    if (!open || length == 0 || text[length - 1] != ')')
        return RB_YAML_FAIL(ctx, entry->yaml, "%s must be FUNCTION(...), with one of: %s",
                            entry->name, functions);
    char *name;
    char *inner;
    RB_FORMAT(ctx, name, "%.*s", (int)(open - text), text);
    RB_FORMAT(ctx, inner, "%.*s", (int)(text + length - open - 2), open + 1);
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter);
    RB_TRY(find_word(ctx, entry->yaml, name, functions, function));
    *argument = (rb_term){.yaml = entry->yaml};
    if (strcmp(name, "count") != 0 || strcmp(inner, "*") != 0)
        RB_TRY(parse_term(ctx, job, entry->yaml, inner, argument));
    return RB_OK;
}
