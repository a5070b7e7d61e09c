// Takes a time in proportion to `turns`. A state that is not zero never becomes zero. No compiler
// sees that, so the loop stays as long as the caller tests the result.
static uint spin(uint state, ulong turns) {
    for (ulong turn = 0; turn < turns; turn++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    return state;
}
