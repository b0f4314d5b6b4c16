// The least that any MPI + CUDA program does: its wall time is the floor of a whole process.

#include <cuda_runtime_api.h>
#include <mpi.h>

int main(int argc, char** argv) {
  if (MPI_Init(&argc, &argv) != MPI_SUCCESS || cudaFree(nullptr) != cudaSuccess) return 1;
  return MPI_Finalize() == MPI_SUCCESS ? 0 : 1;
}
