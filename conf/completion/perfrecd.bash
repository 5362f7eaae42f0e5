# Completion of perfrecd-ctl and perfrecd for bash. Verbs and options are taken from --help.
# shellcheck shell=bash disable=SC2207 # the words hold no spaces

_perfrecd_offer() {
	COMPREPLY+=($(compgen -W "$*" -- "$cur"))
}

# The first column of a table, below its heading.
_perfrecd_sessions() {
	"$1" ${socket:+--socket "$socket"} status 2>/dev/null |
		awk 'NR > 1 && /^[[:alnum:]_][[:alnum:]_.-]* / { print $1 }'
}

_perfrecd_value() {
	case $prev in
	--socket | --config | --keys-file | --ca-file | --output | -o) _filedir ;;
	--state-dir | --buildid-dir) _filedir -d ;;
	--format) _perfrecd_offer perf pipe samply folded pprof html ;;
	--by)
		_perfrecd_offer function line binary process thread comm cgroup host pmu wait stack \
			unit container pod workload \
			label:{unit,container,program,build,namespace,pod,workload,container_name,image}
		__ltrim_colon_completions "$cur"
		;;
	--wait) _perfrecd_offer run-queue lock disk network sleep child other idle running ;;
	--call-graph) _perfrecd_offer auto fp dwarf lbr ;;
	--group | --event | -e)
		_perfrecd_offer "$("$1" events 2>/dev/null | awk '/^[[:alnum:]_.:\/-]+ / { print $1 }')"
		__ltrim_colon_completions "$cur"
		;;
	--pid | -p) _pids ;;
	--unit) _perfrecd_offer "$(systemctl list-units --plain --no-legend --state=running 2>/dev/null |
		awk '/^[[:alnum:]_.@-]+ / { print $1 }')" ;;
	*) return 1 ;;
	esac
}

_perfrecd() {
	local cur prev words cword split verb socket help i
	_init_completion -s -n : || return

	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		--)
			_command_offset $((i + 1 + COMP_CWORD - cword))
			return
			;;
		--socket) socket=${words[++i]} ;;
		--socket=*) socket=${words[i]#*=} ;;
		-* | help) ;;
		*) [[ $verb || $1 != *ctl ]] || verb=${words[i]} ;;
		esac
	done
	_perfrecd_value "$1" || "$split" && return

	help=$("$1" ${verb:+"$verb"} --help 2>/dev/null)
	if [[ $cur == -* ]]; then
		_perfrecd_offer "$(grep -oE -- '--[a-z][a-z-]+' <<<"$help" | sort -u)"
	elif [[ ! $verb ]]; then
		_perfrecd_offer "$(awk '/^  [a-z]/ { print $1 }' <<<"$help")"
	else
		case ${help%%$'\n'*} in
		*SOURCE*)
			_filedir
			_perfrecd_offer "$(_perfrecd_sessions "$1")"
			;;
		*PATH*) _filedir ;;
		*"$verb NAME"* | *"[NAME]"*) _perfrecd_offer "$(_perfrecd_sessions "$1")" ;;
		esac
	fi
}

complete -F _perfrecd perfrecd-ctl perfrecd
