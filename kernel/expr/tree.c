#include "kernel/expr/bind.h"
#include "kernel/text/ascii.h"

bool rb_number_type(rb_bytes text, rb_type *type) {
    rb_number number;
    if (!rb_number_scan(rb_trimmed(text), '.', &number) || number.grouped)
        return false;
    *type = RB_TYPE(RB_FLOAT64);
    if (number.has_exponent || !rb_number_is_finite(&number))
        return true;
    int64_t value;
    *type = RB_TYPE(RB_INT64);
    if (!number.has_mark && rb_number_convert(&number, type, &value))
        return true;
    int whole = rb_number_whole_digits(&number);
    *type = rb_decimal_type(whole, number.scale);
    return whole + number.scale <= RB_MAX_PRECISION;
}

static rb_status collect(rb_ctx *ctx, const rb_expr *expr, rb_expr_kind kind, rb_names *names) {
    if (expr->kind == kind)
        return rb_names_add(ctx, names, expr->name);
    for (int arg = 0; arg < expr->count; arg++)
        RB_TRY(collect(ctx, expr->args[arg], kind, names));
    return RB_OK;
}

rb_status rb_expr_columns(rb_ctx *ctx, const rb_expr *expr, rb_names *names) {
    return collect(ctx, expr, RB_EXPR_COLUMN, names);
}

rb_status rb_expr_parameters(rb_ctx *ctx, const rb_expr *expr, rb_names *names) {
    return collect(ctx, expr, RB_EXPR_PARAMETER, names);
}

rb_status rb_expr_masked_columns(rb_ctx *ctx, const rb_expr *expr, rb_names *names) {
    if (expr->function && expr->function->masks)
        return rb_expr_columns(ctx, expr, names);
    for (int arg = 0; arg < expr->count; arg++)
        RB_TRY(rb_expr_masked_columns(ctx, expr->args[arg], names));
    return RB_OK;
}
