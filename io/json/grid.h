/* The rows of one part as columns of cells, not yet typed. Both passes start here: the survey that
 * finds the types, and the run that converts. */
#pragma once

#include "io/json/declared.h"
#include "io/json/events.h"
#include "io/json/names.h"
#include "io/json/records.h"

typedef struct rb_grid_column {
    const char *name;
    uint32_t name_size;
    bool wanted;
    bool secret;
    struct rb_grid_column *follower; /* the one that came next in the last row that had this */
    const rb_declared *declared;     /* by the event that is being read; or NULL */
    rb_type declared_type;           /* by all of them: see rb_declared_join */

    /* A cell without data was not supplied. A nested value is a NULL cell with a tree. */
    rb_cell *cells;
    const rb_json_node **trees; /* NULL while there is none */
    bool has_bytes;             /* some cell was decoded to bytes, which need not be UTF-8 */
    int32_t filled;
    int32_t capacity;
    int32_t gaps; /* not 0 if some row, of whatever kind, does not supply it */
} rb_grid_column;

typedef struct {
    rb_envelope envelope;
    int64_t place;
    const char *fault; /* why the row is bad; or NULL */
    bool unreadable;   /* so bad that it has no cells */
} rb_grid_row;

typedef struct {
    rb_format format;
    rb_grid_column **columns; /* the wanted ones, as they first appeared */
    int column_count;
    rb_json_names by_name;
    rb_grid_row *rows;
    int32_t row_count;
    rb_table_list tables; /* also those that --source-table leaves out */
} rb_grid;

/* Gets a part's rows, in several grids where they would be too many for one. It allocates in an
 * arena that may end when it returns. */
typedef rb_status (*rb_grid_fn)(rb_ctx *ctx, void *state, rb_grid *grid, bool last);

RB_CHECKED rb_status rb_grid_read(rb_ctx *ctx, const rb_json_file *file, int64_t part,
                                  rb_format format, const rb_read_options *options, rb_grid_fn take,
                                  void *state);

/* Whether the row is a good insert or update, and so must supply a column or keep its value. */
RB_INLINE bool rb_grid_row_sets_values(const rb_grid_row *row) {
    return row->envelope.op <= RB_EVENT_UPDATE && !row->unreadable;
}

/* Whether some insert or update does not supply the column, which may be NULL. */
bool rb_grid_has_absent(const rb_grid *grid, const rb_grid_column *column);

/* Fails because of more than RB_MAX_COLUMNS. */
RB_CHECKED rb_status rb_grid_refuse_width(rb_ctx *ctx, int64_t place);
