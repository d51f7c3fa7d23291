#include "drivers/job/source.h"

#include <sys/stat.h>

#include "drivers/api/call.h"
#include "drivers/job/watermark.h"
#include "io/source/listing.h"

static const char DAY_COLUMN[] = "dt";
static const char DAY_FOLDER[] = "dt=";

/* In the order of their spellings. */
typedef enum { DAYS_CURRENT, DAYS_CHANGES, DAYS_ALL } days_read;

typedef struct {
    const char *file;
    rb_read_options read; /* the names of `types` may be patterns */
    bool optional;
    bool says_days;
    int days;
    rb_watermark *watermark;
} source_settings;

typedef struct {
    bool stored;
    const char *path; /* NULL if it is absent */
    bool by_folder;
    rb_names paths; /* those with something in them */
    rb_window window;
} source_state;

static const source_settings *settings_of(const rb_node *source) {
    static const source_settings defaults;
    return source->kind == RB_NODE_SOURCE && source->settings ? source->settings : &defaults;
}

rb_status rb_source_parse(rb_ctx *ctx, const rb_parser *parser) {
    const rb_job *job = parser->job;
    const rb_yaml *yaml = parser->node->yaml;
    source_settings *source;
    RB_NEW(ctx, source, 1);
    parser->node->settings = source;
    rabbet_read_options read = {0};
    rb_buffer known = {0};
    RB_TRY(rb_buffer_printf(ctx, &known, "file optional days watermark"));
    RB_TRY(rb_options_of(ctx, job, yaml, &rb_read_group, &read, &known));
    RB_TRY(rb_expect_keys(ctx, yaml, known.data));
    RB_TRY(rb_yaml_blame(ctx, yaml, rb_read_options_apply(ctx, &read, &source->read)));
    RB_TRY(rb_text_of(ctx, job, rb_yaml_get(yaml, "file"), &source->file));
    RB_TRY(rb_flag_of(ctx, job, rb_yaml_get(yaml, "optional"), &source->optional));
    const rb_yaml *days = rb_yaml_get(yaml, "days");
    source->says_days = days != NULL;
    RB_TRY(rb_choice_of(ctx, job, days, "current changes all", &source->days));
    const rb_yaml *watermark = rb_yaml_get(yaml, "watermark");
    return watermark ? rb_watermark_parse(ctx, job, watermark, &source->watermark) : RB_OK;
}

static rb_status find_reader(rb_ctx *ctx, rb_job *job, rb_node *source) {
    bool *reads;
    RB_NEW(ctx, reads, job->count);
    reads[source->index] = true;
    bool is_read = false;
    for (int i = source->index + 1; i < job->count; i++) {
        rb_node *node = job->nodes[i];
        for (int k = 0; k < node->input_count; k++)
            reads[i] |= node->inputs[k]->kind != RB_NODE_TABLE && reads[node->inputs[k]->index];
        if (!reads[i] || node->kind != RB_NODE_TABLE)
            continue;
        is_read = true;
        if (!node->permanent && source->reader)
            return RB_YAML_FAIL(ctx, source->yaml,
                                "both %s and %s read the changes of %s; declare it once for each, "
                                "under two names with the same file",
                                source->reader->name, node->name, source->name);
        source->reader = node->permanent ? source->reader : node;
    }
    if (is_read && !source->reader)
        return RB_YAML_FAIL(ctx, source->yaml,
                            "only permanent tables read %s, and they do not remember how far",
                            source->name);
    return RB_OK;
}

rb_status rb_sources_find_readers(rb_ctx *ctx, rb_job *job) {
    for (int i = 0; i < job->count; i++) {
        rb_node *node = job->nodes[i];
        const source_settings *source = settings_of(node);
        if (source->days != DAYS_CHANGES && !source->watermark)
            continue;
        RB_TRY(find_reader(ctx, job, node));
        if (source->watermark && node->reader)
            RB_TRY(rb_watermark_attach(ctx, source->watermark, node));
    }
    return RB_OK;
}

/* SOURCE/NAME, or SOURCE/NAME.*, where a format's extension outranks any other. */
static rb_status find_path(rb_ctx *ctx, const char *folder, const char *name, const char **path) {
    const char *exact;
    struct stat facts;
    RB_FORMAT(ctx, exact, "%s/%s", folder, name);
    *path = stat(exact, &facts) == 0 ? exact : NULL;
    int best = *path ? 2 : 0;
    const char *rival = NULL;
    const char **entries;
    int count;
    RB_TRY(rb_folder_list(ctx, folder, &entries, &count));
    for (int i = 0; i < count; i++) {
        if (strncmp(entries[i], name, strlen(name)) != 0 || entries[i][strlen(name)] != '.')
            continue;
        int rank = rb_format_of_path(entries[i]) == RB_FORMAT_AUTO ? 1 : 2;
        if (rank >= best)
            rival = rank == best ? entries[i] : NULL;
        if (rank > best)
            RB_FORMAT(ctx, *path, "%s/%s", folder, entries[i]);
        best = RB_MAX(best, rank);
    }
    if (rival)
        return RB_FAIL(ctx, RB_REFUSED, "both %s and %s could be the source %s; remove one", *path,
                       rival, name);
    return RB_OK;
}

static rb_status add_unless_empty(rb_ctx *ctx, const char *path, rb_names *paths) {
    rb_listed_file *files;
    int count;
    RB_TRY(rb_list_files(ctx, (rb_names){&path, 1}, false, &files, &count));
    struct stat facts;
    for (int i = 0; i < count; i++)
        if (stat(files[i].path, &facts) != 0 || facts.st_size > 0) {
            paths->items[paths->count++] = path;
            break;
        }
    return RB_OK;
}

static bool reads_earlier_days(const rb_flow *flow, const rb_node *node) {
    int days = settings_of(node)->days;
    return days == DAYS_ALL ||
           (days == DAYS_CHANGES && !rb_plan_of(flow, node->reader)->standing.has_day);
}

static rb_status refuse_gap(rb_ctx *ctx, const rb_flow *flow, const rb_node *node) {
    bool matters =
        settings_of(node)->days == DAYS_CHANGES && rb_plan_of(flow, node->reader)->chosen;
    return matters ? rb_flow_refuse_gap(ctx, flow, node->reader) : RB_OK;
}

static bool is_day_folder(const char *name) {
    return strncmp(name, DAY_FOLDER, strlen(DAY_FOLDER)) == 0;
}

static rb_status warn_of_strays(rb_ctx *ctx, const rb_flow *flow, const char *folder,
                                const char **entries, int count) {
    for (int i = 0; i < count; i++)
        if (!is_day_folder(entries[i]) && !rb_name_is_passed_over(entries[i]))
            return rb_flow_warn(ctx, flow, "%s/%s is in no %s folder, and was not read", folder,
                                entries[i], DAY_FOLDER);
    return RB_OK;
}

static rb_status choose_folders(rb_ctx *ctx, const rb_flow *flow, const rb_node *node,
                                source_state *state) {
    struct stat facts;
    const char **entries = NULL;
    int count = 0;
    if (stat(state->path, &facts) == 0 && S_ISDIR(facts.st_mode))
        RB_TRY(rb_folder_list(ctx, state->path, &entries, &count));
    RB_ALLOC(ctx, state->paths.items, count + 1);
    bool has_today = false;
    for (int i = 0; i < count; i++) {
        if (!is_day_folder(entries[i]))
            continue;
        const char *path;
        rb_moment day;
        RB_FORMAT(ctx, path, "%s/%s", state->path, entries[i]);
        if (rb_parse_moment(ctx, DAY_COLUMN, entries[i] + strlen(DAY_FOLDER), &day) != RB_OK ||
            day.type.kind != RB_DATE)
            return RB_FAIL(ctx, RB_REFUSED, "%s is not named after a day; rename or remove it",
                           path);
        state->by_folder = true;
        has_today |= day.value == flow->day;
        if (day.value == flow->day || (day.value < flow->day && reads_earlier_days(flow, node)))
            RB_TRY(add_unless_empty(ctx, path, &state->paths));
    }
    if (!state->by_folder)
        return add_unless_empty(ctx, state->path, &state->paths);
    RB_TRY(warn_of_strays(ctx, flow, state->path, entries, count));
    RB_TRY(refuse_gap(ctx, flow, node));
    if (has_today)
        return RB_OK;
    if (!settings_of(node)->optional)
        return RB_FAIL(ctx, RB_REFUSED,
                       "%s has no folder %s%s; for a day without rows, make an empty one",
                       state->path, DAY_FOLDER, flow->date);
    state->path = state->paths.count ? state->path : NULL;
    return RB_OK;
}

rb_status rb_source_plan(rb_ctx *ctx, rb_flow *flow, const rb_node *node) {
    const source_settings *source = settings_of(node);
    rb_node_plan *plan = rb_plan_of(flow, node);
    source_state *state;
    RB_NEW(ctx, state, 1);
    plan->state = state;
    rb_table_facts facts = {0};
    if (!node->declared)
        RB_TRY(rb_table_describe(ctx, flow->txn, node->name, &facts));
    const char *name = source->file ? source->file : node->name;
    if (!facts.exists || node->is_from)
        RB_TRY(find_path(ctx, flow->source_folder, name, &state->path));
    state->stored = facts.exists && !state->path;
    if (!state->path && !state->stored && !source->optional) {
        rb_yaml_refuse(ctx, node->yaml, "%s has no file %s.* and no folder %s%s",
                       flow->source_folder, name, name,
                       node->declared ? "" : ", nor has the warehouse such a table");
        return RB_REFUSED;
    }
    if (state->path)
        RB_TRY(choose_folders(ctx, flow, node, state));
    if (rb_source_left_blank(flow, node) && !source->optional)
        RB_TRY(rb_flow_warn(ctx, flow, "%s is empty, and was read as no rows", state->path));
    if (!source->watermark)
        return RB_OK;
    plan->uses +=
        rb_plan_of(flow, node->reader)->chosen && rb_watermark_goes_by_rows(source->watermark);
    return rb_watermark_needs(ctx, source->watermark, &plan->needs);
}

bool rb_source_is_stored(const rb_flow *flow, const rb_node *source) {
    const source_state *state = rb_plan_of(flow, source)->state;
    return state->stored;
}

bool rb_source_is_absent(const rb_flow *flow, const rb_node *node) {
    const source_state *state = rb_plan_of(flow, node)->state;
    return node->kind == RB_NODE_SOURCE && !state->stored && !state->path;
}

static const rb_node *origin_of(const rb_node *node) {
    while (node->kind == RB_NODE_WORK)
        node = node->from;
    return node;
}

const char *rb_source_left_blank(const rb_flow *flow, const rb_node *node) {
    node = origin_of(node);
    const source_state *state = rb_plan_of(flow, node)->state;
    return node->kind == RB_NODE_SOURCE && !state->by_folder && !state->paths.count ? state->path
                                                                                    : NULL;
}

bool rb_source_is_undated(const rb_flow *flow, const rb_node *node) {
    node = origin_of(node);
    const source_state *state = rb_plan_of(flow, node)->state;
    const source_settings *source = settings_of(node);
    return node->kind == RB_NODE_SOURCE && state->path && !state->by_folder && !source->says_days &&
           !source->watermark;
}

/* Gives each of `columns` the first declared type whose name or pattern it has. */
static rb_status add_types(rb_ctx *ctx, rb_schema declared, rb_schema columns, rb_schema *types) {
    for (int i = 0; i < columns.count; i++) {
        rb_field field = {.name = columns.fields[i].name};
        int at = 0;
        while (at < declared.count && !rb_name_matches(declared.fields[at].name, field.name))
            at++;
        if (at == declared.count || columns.fields[i].role != RB_ROLE_DATA ||
            rb_schema_find(types, field.name) >= 0)
            continue;
        field.type = declared.fields[at].type;
        RB_TRY(rb_schema_add(ctx, types, field));
    }
    return RB_OK;
}

static rb_status apply_needs(rb_ctx *ctx, const rb_needs *needs, rb_read_options *options) {
    RB_TRY(rb_needs_wanted(ctx, needs, &options->wanted));
    for (const rb_need *need = needs->items; need < needs->items + needs->count; need++) {
        if (need->key)
            RB_TRY(rb_names_add(ctx, &options->keys, need->name));
        if (need->secret)
            RB_TRY(rb_names_add(ctx, &options->secret, need->name));
        if (need->type)
            RB_TRY(rb_schema_add(ctx, &options->expected,
                                 (rb_field){.name = need->name, .type = *need->type}));
    }
    options->rejects = needs->rejects;
    options->places |= needs->rejects;
    return RB_OK;
}

static rb_status read_files(rb_ctx *ctx, const rb_flow *flow, const rb_node *node,
                            rb_stream **out) {
    const source_settings *source = settings_of(node);
    const rb_node_plan *plan = rb_plan_of(flow, node);
    const source_state *state = plan->state;
    rb_read_options options = source->read;
    options.types = (rb_schema){0};
    options.places = flow->careful;
    options.provisional = !flow->careful;
    RB_TRY(apply_needs(ctx, &plan->needs, &options));
    if (source->says_days && options.wanted.count && !state->by_folder)
        RB_TRY(rb_names_add(ctx, &options.wanted, DAY_COLUMN));
    options.path_partitions = state->by_folder && rb_names_find(options.wanted, DAY_COLUMN) >= 0;
    options.path_partitions |= state->by_folder && source->days == DAYS_ALL;

    rb_stream *named;
    RB_TRY(rb_needs_stand_in(ctx, &plan->needs, node->name, &named));
    RB_TRY(add_types(ctx, source->read.types, named->schema, &options.types));
    RB_TRY(rb_read(ctx, state->paths, &options, out));
    /* Some columns are known only now; and a message about a missing one should list them all. */
    int typed = options.types.count;
    RB_TRY(add_types(ctx, source->read.types, (*out)->schema, &options.types));
    if (rb_needs_check(ctx, &plan->needs, *out) != RB_OK)
        options.wanted = (rb_names){0};
    else if (typed == options.types.count)
        return RB_OK;
    return rb_read(ctx, state->paths, &options, out);
}

/* A source without folders may hold its days in a column. */
static rb_status choose_days(rb_ctx *ctx, const rb_flow *flow, const rb_node *node,
                             rb_stream **rows) {
    const source_state *state = rb_plan_of(flow, node)->state;
    if (state->by_folder || !settings_of(node)->says_days ||
        rb_schema_find(&(*rows)->schema, DAY_COLUMN) < 0)
        return RB_OK;
    RB_TRY(refuse_gap(ctx, flow, node));
    rb_term day;
    RB_TRY(rb_term_of_column(ctx, node->yaml, DAY_COLUMN, &day));
    RB_TRY(rb_flow_require(ctx, flow, &day, "so no day would load the row; give it its day", rows));
    return rb_flow_where(ctx, flow, rows, "to_date(%s) %s $date", DAY_COLUMN,
                         reads_earlier_days(flow, node) ? "<=" : "=");
}

rb_status rb_source_open(rb_ctx *ctx, rb_flow *flow, const rb_node *node, rb_stream **out) {
    const source_settings *source = settings_of(node);
    rb_node_plan *plan = rb_plan_of(flow, node);
    source_state *state = plan->state;
    if (state->paths.count)
        RB_TRY(read_files(ctx, flow, node, out));
    if (!state->paths.count || rb_schema_find_role(&(*out)->schema, RB_ROLE_DATA, NULL) < 0)
        return rb_needs_stand_in(ctx, &plan->needs, node->name, out);
    RB_TRY(rb_needs_check(ctx, &plan->needs, *out));
    RB_TRY(choose_days(ctx, flow, node, out));
    state->window.takes_ahead = state->by_folder; /* no later run reads that folder */
    return source->watermark ? rb_watermark_apply(ctx, flow, source->watermark, &state->window, out)
                             : RB_OK;
}

rb_status rb_source_remember(rb_ctx *ctx, rb_flow *flow, const rb_node *node, int64_t *late) {
    const rb_watermark *watermark = settings_of(node)->watermark;
    source_state *state = rb_plan_of(flow, node)->state;
    if (!watermark)
        return RB_OK;
    rb_stream *taken = NULL;
    if (rb_watermark_goes_by_rows(watermark))
        RB_TRY(rb_flow_open(ctx, flow, node, NULL, NULL, &taken));
    *late += state->window.late;
    return state->window.is_open ? rb_watermark_advance(ctx, flow, watermark, &state->window, taken)
                                 : RB_OK;
}
