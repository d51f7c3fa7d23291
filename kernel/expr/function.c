#include "kernel/expr/function.h"

const rb_function *rb_function_find(const char *name) {
    static const rb_function *const FAMILIES[] = {
        rb_logic_functions,     rb_comparison_functions, rb_arithmetic_functions,
        rb_rounding_functions,  rb_choice_functions,     rb_cast_functions,
        rb_text_functions,      rb_search_functions,     rb_date_functions,
        rb_date_part_functions, rb_list_functions,       rb_hash_functions,
    };
    for (int family = 0; family < RB_COUNT(FAMILIES); family++)
        for (const rb_function *function = FAMILIES[family]; function->name; function++)
            if (rb_name_equal(function->name, name))
                return function;
    return NULL;
}
