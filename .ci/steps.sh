# Timed steps and background jobs for .ci/run. Logs and times go to the folder $tools.

declare -A pid_of
step_name='' step_began=0 idle_before=0

# Prints a line of the table of times, and keeps it for the end.
report() { printf '%5d s %s\n' "$1" "$2" | tee -a "$tools/times"; }

# step NAME: ends the step before, and begins this one. Idle time is summed over the processors.
step() {
    local idle
    idle=$(awk '/^cpu / { print int(($5 + $6) / 100) }' /proc/stat)
    [[ -z $step_name ]] || report $((SECONDS - step_began)) "$step_name (processors idle for $((idle - idle_before)) s)"
    step_name=$1 step_began=$SECONDS idle_before=$idle
    printf '\n== %s (%d s in)\n' "$1" "$SECONDS"
}

# start NAME NICENESS COMMAND...: runs a command in the background.
#
# Linux can share the processors out between sessions first, and the agents start sessions of their
# own. So the job gets one too, and the niceness is set for that as well.
start() {
    setsid bash -c '
        { echo "$1" >/proc/self/autogroup; } 2>/dev/null
        TIMEFORMAT="%0R %0U %0S"
        time nice -n "$@" >"$0.log" 2>&1' "$tools/$1" "${@:2}" </dev/null >/dev/null 2>"$tools/$1.time" &
    pid_of[$1]=$!
}

# finish NAME: waits for that job and shows its output. Fails if the job did.
finish() {
    local status=0 elapsed user system
    wait "${pid_of[$1]}" || status=$?
    printf '\n-- %s, from the background\n' "$1"
    cat "$tools/$1.log"
    ((status == 0)) || return "$status"
    read -r elapsed user system <"$tools/$1.time"
    report "$elapsed" "in the background: $1 ($((user + system)) s of processor time)"
}
