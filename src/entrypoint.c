// R looks for this symbol. Calling the engine from it also makes the linker keep the engine.

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

void R_init_keyplyr_extendr(DllInfo *dll);

void attribute_visible R_init_keyplyr(DllInfo *dll) {
  R_init_keyplyr_extendr(dll);
}
