/* The slow paths of vector access, for one type and address space: at a buffer's ends, and where fewer lanes exist. */
static __attribute__((noinline)) $TYPE$WIDTH $NAME_load_$TYPE$SPACE($SPACE const $TYPE *buffer, long size, long first,
                                                                    long stride) {
    $TYPE lanes[$WIDTH];
#pragma unroll 1
    for (int lane = 0; lane < $WIDTH; lane++, first += stride)
        lanes[lane] = first >= 0 && first < size ? buffer[first] : 0;
    return vload$WIDTH(0, lanes);
}

static __attribute__((noinline)) void $NAME_store_$TYPE$SPACE($SPACE $TYPE *first, long stride, $TYPE$WIDTH values,
                                                              int count) {
    $TYPE lanes[$WIDTH];
    vstore$WIDTH(values, 0, lanes);
#pragma unroll 1
    for (int lane = 0; lane < count; lane++)
        first[lane * stride] = lanes[lane];
}
