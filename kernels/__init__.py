"""What every numba kernel in the project is built from.

compiling    the decorators `kernel`, `lean_kernel` and `inlined`
compiler     hands kernels to numba at their first call
shortcuts    leaves out the steps of numba's that kernels do not need
strings      a column of strings as two arrays
unicode      UTF-8, character classes and lower-casing, pinned to Unicode 16
hashing      64-bit hashes, and the hash table
intrinsics   machine instructions: bit counts, unaligned loads, prefetch, vectors
watching     says when code is being compiled
bytecode     what decides how a function behaves, for digests
code_cache   keeps compiled code on disk, as long as `internals` finds numba as expected

Numba turns arithmetic between uint64 and int64 into float64. So hashes and bit masks are uint64
throughout (write `np.uint64(1)`), and positions, lengths and code points are int64.
"""
