// OpenCL programs with known commands. The first argument chooses one.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) check(call, #call)
enum { COUNT = 256 };

static cl_device_id device;
static cl_context context;
static cl_kernel add_one;
static cl_mem numbers;
static int values[COUNT];

static void check(cl_int status, const char *call) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s: %d\n", call, status);
        exit(1);
    }
}

static cl_mem new_buffer(void) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
}

static void set_up(void) {
    const char *source = "kernel void add_one(global int *numbers) { numbers[get_global_id(0)] += 1; }";
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    add_one = clCreateKernel(program, "add_one", NULL);
    numbers = new_buffer();
    CHECK(clSetKernelArg(add_one, 0, sizeof numbers, &numbers));
}

static void launch(cl_command_queue queue, cl_event after, cl_event *event) {
    const size_t grid = COUNT, workgroup = 64;
    CHECK(clEnqueueNDRangeKernel(queue, add_one, 1, NULL, &grid, &workgroup, !!after, after ? &after : NULL, event));
}

// Prints all that the program can learn of a queue's profiling.
static void show(cl_command_queue queue) {
    cl_command_queue_properties flags;
    cl_queue_properties list[8] = {0};
    size_t size;
    cl_event event;
    cl_ulong end;
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    launch(queue, NULL, &event);
    CHECK(clWaitForEvents(1, &event));
    cl_int timed = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    printf("flags %lu, list of %zu bytes %lx %lx, times %d\n", flags, size, list[0], list[1], timed);
    CHECK(clReleaseEvent(event));
    CHECK(clReleaseCommandQueue(queue));
}

// Six queues with a kernel each, then one command of each kind with no profiling and no event.
static void every_kind(void) {
    const cl_queue_properties empty[] = {0};
    const cl_queue_properties unordered[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    const cl_queue_properties profiled[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    const cl_queue_properties *lists[] = {NULL, empty, unordered, profiled};
    for (int i = 0; i < 4; i++)
        show(clCreateCommandQueueWithProperties(context, device, lists[i], NULL));
    show(clCreateCommandQueue(context, device, 0, NULL));
    show(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL));

    cl_int status;
    cl_command_queue queue = clCreateCommandQueue(context, NULL, 0, &status);
    printf("no device: %d %d\n", !queue, status);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    printf("no grid: %d\n", clEnqueueNDRangeKernel(queue, add_one, 0, NULL, NULL, NULL, 0, NULL, NULL));

    const int seven = 7;
    const size_t origin[] = {0, 0, 0}, region[] = {8, 3, 1};
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    cl_mem other = new_buffer(), image = clCreateImage(context, 0, &format, &shape, NULL, NULL);
    CHECK(clEnqueueFillBuffer(queue, other, &seven, sizeof seven, 0, 512, 0, NULL, NULL));
    CHECK(clEnqueueCopyBuffer(queue, other, numbers, 0, 0, 128, 0, NULL, NULL));
    CHECK(clEnqueueWriteBuffer(queue, other, CL_FALSE, 0, 64, values, 0, NULL, NULL));
    CHECK(clEnqueueWriteImage(queue, image, CL_FALSE, origin, region, 0, 0, values, 0, NULL, NULL));
    CHECK(clEnqueueReadBufferRect(queue, other, CL_FALSE, origin, origin, region, 16, 0, 16, 0, values, 0, NULL, NULL));
    CHECK(clEnqueueTask(queue, add_one, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, numbers, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    printf("results %d %d %d\n", values[0], values[1], values[COUNT - 1]);
}

// Kernels wait for an event that the program sets later, so a tool that waited for one would hang.
// The program learns of their end by polling, and leaves one behind that never runs.
static void gated(void) {
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), last;
    for (int i = 0; i < 99; i++)
        launch(queue, gate, NULL);
    launch(queue, NULL, &last);
    CHECK(clFinish(other));
    CHECK(clFlush(queue));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    for (cl_int status = CL_QUEUED; status != CL_COMPLETE; usleep(1000))
        CHECK(clGetEventInfo(last, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    launch(other, clCreateUserEvent(context, NULL), NULL);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    waitpid(child, NULL, 0);
}

// On an out-of-order queue, 200 kernels pass one that never runs. No exit handler runs either.
static void unordered(void) {
    cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), event;
    launch(queue, gate, NULL);
    for (int i = 0; i < 200; i++) {
        launch(queue, NULL, &event);
        CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
    }
    _exit(0);
}

static int has_status(cl_event event) {
    cl_int status;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status == CL_COMPLETE;
}

static int has_times(cl_event event) {
    cl_ulong end;
    return clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL) == CL_SUCCESS;
}

static int has_waited(cl_event event) {
    return clWaitForEvents(1, &event) == CL_SUCCESS;
}

// Ten kernels, of whose end the program learns by `has_ended` alone. No exit handler runs.
// On an out-of-order queue they lie among twenty that never run.
static void watch(cl_command_queue_properties flags, int (*has_ended)(cl_event)) {
    cl_command_queue queue = clCreateCommandQueue(context, device, flags, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), never = clCreateUserEvent(context, NULL), events[10];
    int is_unordered = flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    for (int i = 0; i < 10; i++) {
        launch(queue, gate, &events[i]);
        for (int stuck = 0; is_unordered && stuck < 2; stuck++)
            launch(queue, never, NULL);
    }
    CHECK(clFlush(queue));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    for (int i = 9; i >= (is_unordered ? 0 : 9); i--)
        while (!has_ended(events[i]))
            usleep(1000);
    _exit(0);
}

static void poll_status(void) { watch(0, has_status); }
static void poll_times(void) { watch(CL_QUEUE_PROFILING_ENABLE, has_times); }
static void poll_unordered(void) { watch(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, has_status); }
static void wait_unordered(void) { watch(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, has_waited); }

static void count_end(cl_event event, cl_int status, void *count) {
    *(_Atomic int *)count += status == CL_COMPLETE && has_times(event) && has_status(event);
}

// Ten kernels, whose events the program asks about on the runtime's own thread.
static void poll_in_callbacks(void) {
    cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), event;
    _Atomic int count = 0;
    for (int i = 0; i < 10; i++) {
        launch(queue, gate, &event);
        CHECK(clSetEventCallback(event, CL_COMPLETE, count_end, (void *)&count));
        CHECK(clReleaseEvent(event));
    }
    CHECK(clFlush(queue));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    while (count < 10)
        usleep(1000);
    _exit(0);
}

static void *launch_many(void *queue) {
    for (int i = 1; i <= 500; i++) {
        launch(queue, NULL, NULL);
        if (i % 50 == 0)
            CHECK(clFinish(queue));
    }
    return NULL;
}

// Four threads on two queues. The process ends without its exit handlers.
static void threads(void) {
    cl_command_queue queues[] = {clCreateCommandQueue(context, device, 0, NULL),
                                 clCreateCommandQueue(context, device, 0, NULL)};
    pthread_t workers[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&workers[i], NULL, launch_many, queues[i % 2]);
    for (int i = 0; i < 4; i++)
        pthread_join(workers[i], NULL);
    // One thread may have been looking at a command during another's last wait.
    for (int i = 0; i < 2; i++)
        CHECK(clFinish(queues[i]));
    _exit(0);
}

static double thread_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Prints what a launch costs the calling thread, with its share of the wait: the median batch's.
// A gate holds the device back until a batch is enqueued, so that wake-ups do not swamp the figure.
static void cost(void) {
    enum { BATCHES = 300, BATCH = 100 };
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    double ns[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        cl_event gate = clCreateUserEvent(context, NULL);
        double start_ns = thread_ns();
        for (int i = 0; i < BATCH; i++)
            launch(queue, i == 0 ? gate : NULL, NULL);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        CHECK(clFinish(queue));
        ns[batch] = (thread_ns() - start_ns) / BATCH;
        CHECK(clReleaseEvent(gate));
    }
    qsort(ns, BATCHES, sizeof *ns, by_value);
    printf("%.0f\n", ns[BATCHES / 2]);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {{"every-kind", every_kind}, {"gated", gated}, {"unordered", unordered},
                    {"poll-status", poll_status}, {"poll-times", poll_times}, {"poll-unordered", poll_unordered},
                    {"wait-unordered", wait_unordered}, {"poll-in-callbacks", poll_in_callbacks},
                    {"threads", threads}, {"cost", cost}};
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            set_up();
            programs[i].run();
            return 0;
        }
    }
    return 2;
}
