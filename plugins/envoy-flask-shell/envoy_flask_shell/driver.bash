# Restores a chat's shell, runs one command in it, and reports the shell as it was left.
# Every field, in and out, ends with a NUL. state.py writes the input and reads the report.
#
# Standard input: the command, the directory, then NAME=value for each variable.
# Descriptor $1:  "started" or "lost", then the directory, the variables, and an empty field.

__envoy_report=$1
shift
IFS= read -r -d '' __envoy_command
IFS= read -r -d '' __envoy_directory
while IFS= read -r -d '' __envoy_variable; do
    export -- "$__envoy_variable"
done
exec </dev/null

if ! cd -- "$__envoy_directory" 2>/dev/null; then
    printf 'lost\0' >&"$__envoy_report"
    exit 1
fi

__envoy_save() {
    set +aeuvx
    [[ $__envoy_saved ]] && return
    __envoy_saved=1
    local IFS=$'\n' __envoy_name
    builtin printf '%s\0' "$PWD"
    for __envoy_name in $(builtin compgen -e); do
        builtin printf '%s=%s\0' "$__envoy_name" "${!__envoy_name}"
    done
    builtin printf '\0'
}

# The trap serves a command that exits, and the call below one that sets a trap of its own.
trap '{ __envoy_save >&"$__envoy_report"; } 2>/dev/null' EXIT
printf 'started\0' >&"$__envoy_report"
eval "$__envoy_command"
{
    __envoy_status=$?
    __envoy_save >&"$__envoy_report" || :
} 2>/dev/null
builtin exit "$__envoy_status"
