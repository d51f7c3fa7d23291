#include "io/columnar/module/module.hpp"

extern "C" __attribute__((visibility("default"))) void rabbet_columnar_2(rb_module *module) {
    rabbet::add_reading(*module);
    rabbet::add_writing(*module);
}
