#compdef perfrecd-ctl perfrecd
# Verbs and options are taken from --help.

local program=${(Q)words[1]} verb help expl i
local -a socket found

_perfrecd_sessions() {
	found=(${(f)"$($program $socket status 2>/dev/null |
		awk 'NR > 1 && /^[[:alnum:]_][[:alnum:]_.-]* / { print $1 ":" $2 }')"})
	_describe -t sessions session found
}

for ((i = 2; i < CURRENT; i++)); do
	case $words[i] in
	--)
		shift $i words
		((CURRENT -= i))
		_normal
		return
		;;
	--socket) socket=(--socket ${(Q)words[i + 1]}) && ((i++)) ;;
	--socket=*) socket=(${(Q)words[i]}) ;;
	-* | help) ;;
	*) [[ -n $verb || $service != *ctl ]] || verb=$words[i] ;;
	esac
done

local option=$words[CURRENT-1]
compset -P '--[a-z-]##=' && option=${IPREFIX%=}
case $option in
--socket | --config | --keys-file | --ca-file | --output | -o) _files ;;
--state-dir | --buildid-dir) _files -/ ;;
--format) _wanted formats expl format compadd perf pipe samply folded pprof html ;;
--by) _values -s , key function line binary process thread comm cgroup host pmu wait stack unit container pod workload 'label\:'{unit,container,program,build,namespace,pod,workload,container_name,image} ;;
--wait) _values -s , kind run-queue lock disk network sleep child other idle running ;;
--call-graph) _wanted modes expl mode compadd auto fp dwarf lbr ;;
--group | --event | -e)
	found=(${(f)"$($program events 2>/dev/null)"})
	_wanted events expl event compadd -- ${found%% *}
	;;
--pid | -p) _pids ;;
--unit)
	found=(${(f)"$(systemctl list-units --plain --no-legend --state=running 2>/dev/null)"})
	_wanted units expl unit compadd -- ${found%% *}
	;;
*)
	help=$($program $verb --help 2>/dev/null)
	if [[ $PREFIX == -* ]]; then
		found=(${(fu)"$(grep -oE -- '--[a-z][a-z-]+' <<<$help)"})
		_wanted options expl option compadd -a found
	elif [[ -z $verb ]]; then
		found=(${(f)"$(sed -n 's/^  \([a-z][a-z-]*\)  */\1:/p' <<<$help)"})
		_describe -t verbs verb found
	else
		case ${help%%$'\n'*} in
		*SOURCE*) _alternative 'sessions:session:_perfrecd_sessions' 'files:file:_files' ;;
		*PATH*) _files ;;
		*"$verb NAME"* | *"[NAME]"*) _perfrecd_sessions ;;
		esac
	fi
	;;
esac
