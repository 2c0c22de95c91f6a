// DMA warps fill buffers with strided tiles, and compute warps drain them, in the manner of CudaDMA.
// Block 192: four compute warps, then two DMA warps. Each buffer has a barrier for full and one for empty.
// `single` has one buffer and `shared_team` two. In `two_teams` each DMA warp fills a buffer of its own.
enum { OK, DROPPED_ARRIVE, SWAPPED_ID, LATE_STORE };
constexpr int COMPUTE = 128, DMA = 64;
constexpr int ROWS = 16, WIDTH = 10, PITCH = 11, SOURCE_PITCH = 64;  // in vectors. The padding is never written

template <int Team> struct Channel {
  int full, empty;
  __device__ Channel(int buffer) : full(2 * buffer + 1), empty(2 * buffer + 2) {}
  __device__ static void sync(int id) { asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(COMPUTE + Team) : "memory"); }
  __device__ static void arrive(int id) { asm volatile("bar.arrive %0, %1;" ::"r"(id), "n"(COMPUTE + Team) : "memory"); }
};

template <int Team, int Fault> __device__ void fill(int4 *tile, const int4 *source, int member, Channel<Team> channel) {
  constexpr int EACH = (ROWS * WIDTH + Team - 1) / Team;
  int4 held[EACH];
#pragma unroll
  for (int i = 0, at = member; i < EACH; i++, at += Team)
    if (at < ROWS * WIDTH) held[i] = source[at / WIDTH * SOURCE_PITCH + at % WIDTH];
  channel.sync(channel.empty);
#pragma unroll
  for (int i = 0, at = member; i < EACH; i++, at += Team) {
    if (Fault == LATE_STORE && i == EACH - 1) channel.arrive(channel.full);
    if (at < ROWS * WIDTH) tile[at / WIDTH * PITCH + at % WIDTH] = held[i];
  }
  if (Fault != LATE_STORE) channel.arrive(Fault == SWAPPED_ID ? channel.empty : channel.full);
}

__device__ int drain(const int4 *tile) {
  const int *row = (const int *)(tile + threadIdx.x % ROWS * PITCH);
  int sum = 0;
#pragma unroll
  for (int column = 0; column < 4 * WIDTH; column += COMPUTE / ROWS) sum += row[column + threadIdx.x / ROWS];
  return sum;
}

template <int Buffers, int Teams, int Fault> __device__ void stream(int *p, int n) {
  constexpr int TEAM = DMA / Teams;
  __shared__ int4 tiles[Buffers][ROWS * PITCH];
  if (threadIdx.x >= COMPUTE) {
    unsigned member = (threadIdx.x - COMPUTE) % TEAM, team = (threadIdx.x - COMPUTE) / TEAM;
#pragma unroll 1
    for (int k = 0; k < n; k++)
      for (int i = 0; i < Buffers / Teams; i++) {
        int buffer = Teams > 1 ? team : i;
        const int4 *source = (int4 *)p + (k * Buffers + buffer) * ROWS * SOURCE_PITCH;
        fill<TEAM, Fault>(tiles[buffer], source, member, buffer);
      }
    return;
  }
  int sum = 0;
  for (int buffer = 0; buffer < Buffers; buffer++)
    if (Channel<TEAM> channel(buffer); n > 0) channel.arrive(channel.empty);
#pragma unroll 1
  for (int k = 0; k < n; k++)
    for (int buffer = 0; buffer < Buffers; buffer++) {
      Channel<TEAM> channel(buffer);
      channel.sync(channel.full);
      sum += drain(tiles[buffer]);
      if (k + 1 < n && (Fault != DROPPED_ARRIVE || buffer < Buffers - 1)) channel.arrive(channel.empty);
    }
  p[blockIdx.x * COMPUTE + threadIdx.x] = sum;
}

#define KERNEL(name, ...) \
  extern "C" __global__ void __launch_bounds__(COMPUTE + DMA) name(int *p, int n) { stream<__VA_ARGS__>(p, n); }
#define WITH_FAULTS(name, ...) \
  KERNEL(name##_ok, __VA_ARGS__, OK) \
  KERNEL(name##_dropped_arrive, __VA_ARGS__, DROPPED_ARRIVE) \
  KERNEL(name##_swapped_id, __VA_ARGS__, SWAPPED_ID) \
  KERNEL(name##_late_store, __VA_ARGS__, LATE_STORE)
WITH_FAULTS(single, 1, 1)
WITH_FAULTS(shared_team, 2, 1)
WITH_FAULTS(two_teams, 2, 2)
