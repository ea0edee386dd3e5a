/* With -shared, a serial stand-in for MPI, as some applications ship. With -DMAIN, its user. */
#ifdef MAIN
int MPI_Init(void *, void *), MPI_Finalize(void), MPI_Wait(void *, void *);
int main(void) { return MPI_Init(0, 0) + MPI_Wait((void *)8, 0) + MPI_Finalize(); }
#else
int MPI_Init(void *argc, void *argv) { return 0; }
int MPI_Wait(void *request, void *status) { return request != (void *)8 || status; }
int MPI_Finalize(void) { return 0; }
#endif
