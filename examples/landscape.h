/* A picture that needs no file: ridges above a lake at dusk, as a camera would underexpose them. */
#ifndef LANDSCAPE_H
#define LANDSCAPE_H

#include <math.h>
#include <stdint.h>

/* From 0 to 1, and unrelated between whole numbers. */
static inline float lattice(float position) {
    uint32_t bits = (uint32_t)(int32_t)position * 0x9E3779B1u;
    bits = (bits ^ bits >> 15) * 0x85EBCA77u;
    return (float)(bits >> 8) * 0x1p-24f;
}

static inline float smooth_noise(float position) {
    float whole = floorf(position), t = position - whole;
    return lattice(whole) + (lattice(whole + 1) - lattice(whole)) * t * t * (3 - 2 * t);
}

enum { RIDGES = 4 };
static const float shore = 0.68f;

/* How far down each ridge starts at `x`, the farthest first. Both count picture heights. */
static inline void skyline(float x, float tops[RIDGES]) {
    for (int ridge = 0; ridge < RIDGES; ridge++) {
        float height = 0;
        for (int octave = 1; octave <= 128; octave *= 2)
            height += smooth_noise(x * 2.5f * (float)octave + 37.0f * (float)ridge) / (float)octave;
        tops[ridge] = 0.56f + 0.055f * (float)ridge - height * (0.17f - 0.035f * (float)ridge);
    }
}

/* Linear light of one colour channel. */
static inline float light_at(float x, float y, const float tops[RIDGES], int channel) {
    static const float zenith[] = {0.02f, 0.05f, 0.14f}, horizon[] = {0.50f, 0.22f, 0.12f};
    static const float sun[] = {1.0f, 0.7f, 0.35f}, rock[] = {0.004f, 0.009f, 0.012f};
    float dimming = y > shore ? 0.6f : 1;
    if (y > shore)
        y = 2 * shore - y + 0.08f * (y - shore) * (smooth_noise(60 / (y - shore + 0.1f) + 3 * x) - 0.5f);
    float distance = hypotf(x - 1.15f, y - 0.3f), low = fminf(y * y * 4, 1);
    float light = zenith[channel] + (horizon[channel] - zenith[channel]) * low;
    light += sun[channel] * (0.3f * expf(-7 * distance) + fminf(fmaxf((0.04f - distance) * 400, 0), 1));
    for (int ridge = 0; ridge < RIDGES; ridge++) {
        float haze = (0.3f + 1.5f * (y - tops[ridge])) / (float)(1 << ridge);
        float ground = rock[channel] + haze * (0.35f * horizon[channel] + zenith[channel]);
        light += (ground - light) * fminf(fmaxf((y - tops[ridge]) * 900, 0), 1);
    }
    return light * dimming;
}

/* Fills u8[height, width, 3]. */
static inline void paint_landscape(uint8_t *pixels, int width, int height) {
    for (int column = 0; column < width; column++) {
        float x = (float)column / (float)height, tops[RIDGES];
        skyline(x, tops);
        for (int row = 0; row < height; row++)
            for (int channel = 0; channel < 3; channel++) {
                float light = 0.3f * light_at(x, (float)row / (float)height, tops, channel);
                int at = (row * width + column) * 3 + channel;
                pixels[at] = (uint8_t)(255 * powf(light, 1 / 2.2f) + lattice((float)at)); /* Grain hides the steps. */
            }
    }
}

#endif
