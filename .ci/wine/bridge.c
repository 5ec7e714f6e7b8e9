/*
 * Stands in for Git for Windows, which does not run under Wine. As bash.exe, sh.exe or rm.exe, it
 * runs the Linux program of that name. Wine cannot give such a program a pipe, so the job and its
 * output go through files.
 */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

/* Wine's own way to run a Linux program. If it waits, it returns the exit code. */
typedef LONG(WINAPI *Spawn)(char *const words[], int waits);

/* Writes one word for the shell. A path on Wine's drive Z: becomes a Linux path. */
static void write_word(FILE *job, const wchar_t *word) {
    int size = WideCharToMultiByte(CP_UTF8, 0, word, -1, NULL, 0, NULL, NULL);
    char *text = malloc(size);
    WideCharToMultiByte(CP_UTF8, 0, word, -1, text, size, NULL, NULL);
    int is_in_path = 0;
    fputs(" '", job);
    for (const char *at = text; *at; at++) {
        if (strncmp(at, "Z:\\", 3) == 0) {
            is_in_path = 1;
            at += 2;
        }
        if (strchr(" '\";\n", *at)) is_in_path = 0;
        if (*at == '\'') fputs("'\\''", job);
        else fputc(is_in_path && *at == '\\' ? '/' : *at, job);
    }
    fputc('\'', job);
    free(text);
}

/* Copies one of the job's files to `to`, and removes it. */
static void pass_on(const char *base, const char *ending, FILE *to) {
    char name[MAX_PATH], bytes[8192];
    snprintf(name, sizeof name, "Z:%s.%s", base, ending);
    FILE *from = fopen(name, "rb");
    if (!from) return;
    _setmode(_fileno(to), _O_BINARY);
    for (size_t count; (count = fread(bytes, 1, sizeof bytes, from)) > 0;) fwrite(bytes, 1, count, to);
    fclose(from);
    remove(name);
}

int wmain(int count, wchar_t **words, wchar_t **variables) {
    char base[MAX_PATH], name[MAX_PATH];
    wchar_t folder[MAX_PATH], program[MAX_PATH];
    snprintf(base, sizeof base, "%s/%lu-%llu", JOBS, GetCurrentProcessId(), GetTickCount64());
    snprintf(name, sizeof name, "Z:%s.sh", base);
    FILE *job = fopen(name, "wb");
    if (!job) return 126;

    GetCurrentDirectoryW(MAX_PATH, folder);
    _wsplitpath(words[0], NULL, NULL, program, NULL);
    fputs("(cd", job);
    write_word(job, folder);
    fputs(" && exec /usr/bin/env -i", job);
    for (; *variables; variables++) write_word(job, *variables);
    fputs(" PATH=/usr/local/bin:/usr/bin:/bin", job);
    write_word(job, program);
    for (int at = 1; at < count; at++) write_word(job, words[at]);
    fprintf(job, ") </dev/null >%s.out 2>%s.err\nexit $?\n", base, base);
    fclose(job);

    Spawn spawn = (Spawn)GetProcAddress(GetModuleHandleA("ntdll"), "__wine_unix_spawnvp");
    char *shell[] = {"/bin/sh", name + strlen("Z:"), NULL};
    int code = spawn(shell, TRUE);
    /* Before it makes a file, Wine searches the whole folder for that name in another case. */
    remove(name);
    pass_on(base, "out", stdout);
    pass_on(base, "err", stderr);
    return code;
}
