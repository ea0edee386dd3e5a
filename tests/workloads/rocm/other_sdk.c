/* A second copy of the SDK, which comes first in the global scope and never called the tool. */
#include <stdlib.h>

int rocprofiler_create_context(void) { abort(); }
