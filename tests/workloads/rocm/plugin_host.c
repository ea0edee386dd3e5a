/* Loads ROCm as Python does, out of the global scope. Its arguments are the libraries; the last is the runtime. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv) {
    void *library = NULL;
    for (int index = 1; index < argc; index++)
        if (!(library = dlopen(argv[index], RTLD_NOW | RTLD_LOCAL))) return 2;
    ((void (*)(void))dlsym(library, "hipDeviceSynchronize"))();
}
