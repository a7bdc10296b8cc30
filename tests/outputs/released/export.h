/*
 * Made by robustid from R0+R1/(1+tau*s)
 * 1 state; relative error at most 3.8e-16 from 0.0006258 to 4 Hz
 *
 *     model_state state;
 *     model_reset(&state, u);     once: u has stood there for ever, and 0 is rest
 *     y = model_step(&state, u);  once every 0.25 units of time
 *
 * The input is taken to hold from one call to the next.
 * For single precision, define MODEL_REAL as float. Do not compile with -ffast-math.
 */
#ifndef MODEL_INCLUDED
#define MODEL_INCLUDED

#ifndef MODEL_REAL
#define MODEL_REAL double
#endif
typedef MODEL_REAL model_real;

/* A running sum is a pair: its value, and what rounding has lost of it. */
typedef struct {
    model_real level0, line0[3], modes0[1][2][2];
    long at0;
    model_real argument[2], last_input;
    int begun;
} model_state;

static inline model_real model_add(model_real sum[2], model_real change)
{
    const model_real whole = change + sum[1], next = sum[0] + whole;
    sum[1] = whole - (next - sum[0]);
    return sum[0] = next;
}

/* x += (re + i im) x + drive, for a complex x. */
static inline model_real model_advance(model_real x[2][2], model_real re, model_real im, model_real drive_re, model_real drive_im)
{
    const model_real change = re * x[0][0] - im * x[1][0] + drive_re;
    model_add(x[1], im * x[0][0] + re * x[1][0] + drive_im);
    return model_add(x[0], change);
}

static inline void model_reset(model_state *s, model_real u)
{
    static const model_state zero;
    *s = zero;
    s->level0 = u;
    if (!(s->level0 - s->level0 == 0)) s->level0 = 0;
}

static inline model_real model_step(model_state *s, model_real u)
{
    model_real y = 0, v;

    s->at0 = (s->at0 + 2) % 3;
    s->line0[s->at0] = u - s->level0;
    v = 0;
    v += (model_real)0.015417354674834476 * s->line0[(s->at0 + 0) % 3];
    v += model_advance(s->modes0[0], (model_real)-0.016520493371596466, (model_real)0.0,
        (model_real)0.00020452678017668222 * s->line0[(s->at0 + 1) % 3] + 0,
        0);
    y += v + (model_real)0.027797540640002026 * s->level0;

    s->begun = 1;
    return y + (model_real)3.6988836123496363;
}

#endif
