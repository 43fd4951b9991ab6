/* Times GHMM. Usage: ghmm WORK_FILE OPERATION SECONDS. Prints the shortest time and the answer. */
#include <ghmm/foba.h>
#include <ghmm/ghmm.h>
#include <ghmm/reestimate.h>
#include <ghmm/sfoba.h>
#include <ghmm/sreestimate.h>
#include <ghmm/sviterbi.h>
#include <ghmm/viterbi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SYMBOLS = 4 };

static int states, columns, sequences, *lengths, **symbols;
static double *start, *transitions, *emissions, *covariances, **values;

static double *take(FILE *file, size_t count) {
    double *numbers = malloc((count + 1) * sizeof *numbers);
    if (fread(numbers, sizeof *numbers, count, file) != count) exit(2);
    return numbers;
}

static void read_work(const char *path) {
    FILE *file = fopen(path, "rb");
    double *header = take(file, 4);
    states = header[0], columns = header[1], sequences = header[3];
    start = take(file, states);
    transitions = take(file, states * states);
    emissions = take(file, states * (columns ? columns : SYMBOLS));
    covariances = take(file, states * columns * columns);
    double *sizes = take(file, sequences);
    lengths = malloc(sequences * sizeof *lengths);
    symbols = malloc(sequences * sizeof *symbols);
    values = malloc(sequences * sizeof *values);
    for (int k = 0; k < sequences; k++) {
        lengths[k] = sizes[k];
        values[k] = take(file, (size_t)lengths[k] * (columns ? columns : 1));
        symbols[k] = malloc(lengths[k] * sizeof(int));
        for (int t = 0; t < lengths[k] && !columns; t++) symbols[k][t] = values[k][t];
    }
}

/* Lists the non-zero edges out of a state, or into it. */
static int edges(int state, int outgoing, int **ids, double **weights) {
    int count = 0;
    *ids = malloc(states * sizeof(int)), *weights = malloc(states * sizeof(double));
    for (int other = 0; other < states; other++) {
        double p = outgoing ? transitions[state * states + other] : transitions[other * states + state];
        if (p > 0) (*ids)[count] = other, (*weights)[count++] = p;
    }
    return count;
}

static void *copy(const double *numbers, int count) {
    return memcpy(malloc(count * sizeof *numbers), numbers, count * sizeof *numbers);
}

static ghmm_dmodel *discrete(void) {
    ghmm_dmodel *model = calloc(1, sizeof *model);
    *model = (ghmm_dmodel){.N = states, .M = SYMBOLS, .prior = -1, .model_type = GHMM_kDiscreteHMM};
    model->s = calloc(states, sizeof *model->s);
    for (int i = 0; i < states; i++) {
        ghmm_dstate *s = &model->s[i];
        s->pi = start[i], s->b = copy(emissions + i * SYMBOLS, SYMBOLS);
        s->out_states = edges(i, 1, &s->out_id, &s->out_a), s->in_states = edges(i, 0, &s->in_id, &s->in_a);
    }
    return model;
}

/* GHMM wants the inverse and determinant of a covariance too: Gauss-Jordan, in place. */
static double invert(double *m, int n) {
    double determinant = 1;
    for (int k = 0; k < n; k++) {
        double pivot = m[k * n + k];
        determinant *= pivot, m[k * n + k] = 1;
        for (int j = 0; j < n; j++) m[k * n + j] /= pivot;
        for (int i = 0; i < n; i++) {
            if (i == k) continue;
            double factor = m[i * n + k];
            m[i * n + k] = 0;
            for (int j = 0; j < n; j++) m[i * n + j] -= factor * m[k * n + j];
        }
    }
    return determinant;
}

static ghmm_cmodel *continuous(void) {
    int square = columns * columns, type = GHMM_kContinuousHMM | (columns > 1 ? GHMM_kMultivariate : 0);
    ghmm_cmodel *model = calloc(1, sizeof *model);
    *model = (ghmm_cmodel){.N = states, .M = 1, .dim = columns, .cos = 1, .prior = -1, .model_type = type};
    model->s = calloc(states, sizeof *model->s);
    for (int i = 0; i < states; i++) {
        ghmm_cstate *s = &model->s[i];
        s->M = 1, s->pi = start[i], s->c = copy(&(double){1}, 1);
        s->out_a = malloc(sizeof(double *)), s->in_a = malloc(sizeof(double *));
        s->out_states = edges(i, 1, &s->out_id, s->out_a), s->in_states = edges(i, 0, &s->in_id, s->in_a);
        ghmm_c_emission *e = s->e = calloc(1, sizeof *e);
        e->dimension = columns, e->type = columns > 1 ? multinormal : normal;
        if (columns == 1) {
            e->mean.val = emissions[i], e->variance.val = covariances[i];
        } else {
            e->mean.vec = copy(emissions + i * columns, columns);
            e->variance.mat = copy(covariances + i * square, square);
            e->sigmainv = copy(e->variance.mat, square), e->sigmacd = calloc(square, sizeof(double));
            e->det = invert(e->sigmainv, columns);
        }
    }
    return model;
}

/* One allocation for all rows, which is kinder to GHMM than its own matrices. */
static double **lattice(int steps) {
    double **rows = malloc(steps * sizeof *rows), *cells = calloc((size_t)steps * states, sizeof *cells);
    for (int t = 0; t < steps; t++) rows[t] = cells + (size_t)t * states;
    return rows;
}

/* Leaves the posteriors in alpha, and returns the sum of the first state's. */
static double posterior(ghmm_dmodel *d, ghmm_cmodel *c, int k) {
    int steps = lengths[k], cells = steps * columns;
    double **alpha = lattice(steps), **beta = lattice(steps), *scale = malloc(steps * sizeof *scale), log_p, sum = 0;
    if (d) {
        ghmm_dmodel_forward(d, symbols[k], steps, alpha, scale, &log_p);
        ghmm_dmodel_backward(d, symbols[k], steps, beta, scale);
    } else {
        ghmm_cmodel_forward(c, values[k], cells, NULL, alpha, scale, &log_p);
        ghmm_cmodel_backward(c, values[k], cells, NULL, beta, scale);
    }
    for (int t = 0; t < steps; t++) {
        for (int i = 0; i < states; i++) alpha[t][i] *= beta[t][i];
        sum += alpha[t][0];
    }
    free(alpha[0]), free(beta[0]), free(alpha), free(beta), free(scale);
    return sum;
}

/* One iteration. The answer is a[0][0] + 2 a[0][1] afterwards. */
static double reestimate(ghmm_dmodel *d, ghmm_cmodel *c) {
    double *weights = malloc(sequences * sizeof *weights), log_p, answer = 0;
    int *cells = malloc(sequences * sizeof *cells);
    for (int k = 0; k < sequences; k++) weights[k] = 1, cells[k] = lengths[k] * columns;
    if (d) {
        ghmm_dseq data = {.seq = symbols, .seq_len = lengths, .seq_w = weights, .seq_number = sequences, .total_w = sequences};
        ghmm_dmodel_baum_welch_nstep(d, &data, 1, 0);
    } else {
        ghmm_cseq data = {.seq = values, .seq_len = cells, .seq_w = weights, .seq_number = sequences, .total_w = sequences, .dim = columns};
        ghmm_cmodel_baum_welch(&(ghmm_cmodel_baum_welch_context){c, &data, &log_p, 0, 1});
    }
    for (int edge = 0; edge < (d ? d->s[0].out_states : c->s[0].out_states); edge++) {
        int to = d ? d->s[0].out_id[edge] : c->s[0].out_id[edge];
        answer += to < 2 ? (to + 1) * (d ? d->s[0].out_a[edge] : c->s[0].out_a[0][edge]) : 0;
    }
    free(weights), free(cells);
    return answer;
}

static double run(char operation, ghmm_dmodel *d, ghmm_cmodel *c) {
    if (operation == 'e') return reestimate(d, c);
    double total = 0;
    for (int k = 0, length; k < sequences; k++) {
        double answer = NAN;
        if (operation == 'p') answer = posterior(d, c, k);
        else if (operation == 's' && d) ghmm_dmodel_forward_lean(d, symbols[k], lengths[k], &answer);
        else if (operation == 's') ghmm_cmodel_logp(c, values[k], lengths[k] * columns, &answer);
        else if (d) free(ghmm_dmodel_viterbi(d, symbols[k], lengths[k], &length, &answer));
        else free(ghmm_cmodel_viterbi(c, values[k], lengths[k] * columns, &answer));
        total += answer;
    }
    return total;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    read_work(arguments[1]);
    char operation = arguments[2][0];
    double shortest = INFINITY, answer = NAN;
    ghmm_dmodel *d = NULL;
    ghmm_cmodel *c = NULL;
    /* Anything quicker than 1.5 s is run at least three times, and the rest twice. */
    for (double spent = 0, runs = 0; spent < atof(arguments[3]) || runs < (shortest < 1.5 ? 3 : 2); runs++) {
        if (!spent || operation == 'e') d = columns ? NULL : discrete(), c = columns ? continuous() : NULL;
        double started = now();
        answer = run(operation, d, c);
        double seconds = now() - started;
        shortest = fmin(shortest, seconds), spent += seconds;
    }
    printf("\n%.9g %.17g\n", shortest, answer);
}
