// Placed between the drop-in and HIP, it makes the runtime claim to be version 7.1.
extern "C" [[gnu::visibility("default")]] int hipRuntimeGetVersion(int* version) {
  *version = 70'100'000;
  return 0;
}
