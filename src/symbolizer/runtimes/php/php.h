/* PHP 8.2 to 8.5, as the command line, FPM or libphp. Its keys are those of php-walker.h. */
#pragma once

#include "symbolizer/runtimes/runtime.h"

extern const Runtime php_runtime;
