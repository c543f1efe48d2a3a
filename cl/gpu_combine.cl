/* Part of gpu.cl's body: combines VALUE across the sharers, each of which gets the result. Groups of FAN are combined
 * first, and then their leaders. */
    {
        __local $TYPE *values = (__local $TYPE *)shared;
        const int leader = item - sharer * apart;
        barrier(CLK_LOCAL_MEM_FENCE);
        values[item] = $VALUE;
        barrier(CLK_LOCAL_MEM_FENCE);
        if ($FAN < $SHARERS) {
            if (sharer < $SHARERS / $FAN) {
                for (int i = 1; i < $FAN; i++) {
                    const $TYPE other = values[item + i * ($SHARERS / $FAN) * apart];
                    $VALUE = $COMBINED;
                }
                values[item] = $VALUE;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        $VALUE = values[leader];
        for (int i = 1; i < ($FAN < $SHARERS ? $SHARERS / $FAN : $SHARERS); i++) {
            const $TYPE other = values[leader + i * apart];
            $VALUE = $COMBINED;
        }
    }
