// Heat spreads over a plate, on which one band burns. A rank's part has a halo row at each end.

// One time step. The chemistry is stiff where it burns, and takes more substeps there.
kernel void advance(global const float *before, global float *after, global const uint *substeps) {
    const size_t width = get_global_size(0), column = get_global_id(0), row = get_global_id(1);
    const size_t cell = (row + 1) * width + column;
    const float here = before[cell];
    const float west = column > 0 ? before[cell - 1] : here;
    const float east = column + 1 < width ? before[cell + 1] : here;
    float heat = here + 0.2f * (west + east + before[cell - width] + before[cell + width] - 4 * here);

    const uint count = substeps[row];
    const float rate = 0.05f / count;
    for (uint i = 0; i < count; i++)
        heat += rate * heat * (1 - heat);
    after[cell] = heat;
}

kernel void sum_rows(global const float *heat, global float *sums, uint width) {
    const size_t row = get_global_id(0);
    float sum = 0;
    for (uint column = 0; column < width; column++)
        sum += heat[(row + 1) * width + column];
    sums[row] = sum;
}
