#compdef agent
#
# Completion of agent(1). Commands and options are read from its --help, so they are never stale.

# _agent_targets container|pod|unit|cgroup
_agent_targets() {
	local -a found expl
	found=(${(fu)"$($agent list targets --json 2>/dev/null | awk -F '"' -v wanted=$1 '
		/\\/ { $4 = "" }
		$2 == "name" { name = $4 }
		$2 == "kind" { kind = $4 }
		$2 != "cgroup" { next }
		wanted == "cgroup" { print $4 }
		wanted == "unit" && kind == "unit" { print name }
		wanted == "container" && kind !~ /^(unit|cgroup)$/ { print name }
		wanted == "pod" && kind == "kubernetes" && split(name, part, "/") > 1 {
			print part[1] "/" part[2]
		}')"})
	_wanted $1 expl $1 compadd -a found
}

_agent_cgroups() {
	if [[ $PREFIX == /sys/* ]]; then
		_files -/
	else
		_agent_targets cgroup
	fi
}

_agent_events() {
	compset -P '*,'
	compadd -- ${(f)"$($agent list events 2>/dev/null | awk '$4 == "works" { print $1 }')"}
}

_agent_formats() {
	$agent $command --help 2>/dev/null |
		sed -n '/^ *--format FORMAT/ { s/.*FORMAT//; s/, whatever.*/ speedscope/; s/,\| or / /g; p; }' | xargs
}

_agent_languages() {
	compset -P '*,'
	compadd -- ${=$($agent report --only '' 2>&1 | sed -n 's/.*list any of //p' | tr -d ,)}
}

# _agent_action OPTION PLACEHOLDER: sets REPLY to what completes its value.
_agent_action() {
	case $1:$2 in
	--format:*) REPLY="($(_agent_formats))" ;;
	--only:*) REPLY='{_agent_languages}' ;;
	--by:*) REPLY='(function line file library)' ;;
	--sort:*) [[ $command == top ]] && REPLY='(self total)' || REPLY='(self total name)' ;;
	--call-graph:*) REPLY='(dwarf fp lbr)' ;;
	--sampler:*) REPLY='(auto bpf perf)' ;;
	--group-by:*) REPLY='_values -s , frame cgroup process pid thread state none' ;;
	--limit:*) REPLY='{compadd -S = counts ring stacks files cgroups tables names profile}' ;;
	--event:*) REPLY='{_agent_events}' ;;
	--pid:*) REPLY=_pids ;;
	--cgroup:*) REPLY='{_agent_cgroups}' ;;
	--container:* | --pod:* | --unit:*) REPLY="{_agent_targets ${1#--}}" ;;
	*:FILE) REPLY=_files ;;
	*:DIR) REPLY='_files -/' ;;
	*) REPLY=' ' ;;
	esac
}

# Adds to specs those of the command's options.
_agent_options() {
	local line letter long placeholder meaning value REPLY MATCH MBEGIN MEND
	local -a match mbegin mend

	for line in ${(f)"$($agent $command --help 2>/dev/null)"}; do
		[[ $line =~ '^  (-[a-zA-Z]|  ),? *(--[a-z-]+)?( [[A-Z][^ ]*)? +(.*)' ]] || continue
		letter=${match[1]// } long=$match[2] placeholder=${match[3]# }
		meaning=${match[4]//[][]}
		value=
		if [[ $placeholder ]]; then
			_agent_action "$long" $placeholder
			value=":${placeholder//:}:$REPLY"
		fi
		[[ -z $letter ]] || specs+=("*$letter${value:++}[$meaning]$value")
		[[ -z $long ]] || specs+=("*$long${value:+=}[$meaning]$value")
	done
}

_agent() {
	local agent=${${(Q)words[1]}/#\~\//$HOME/} command=record
	local -a verbs specs expl

	verbs=(record ${(f)"$($agent --help 2>/dev/null | awk '/^       agent [a-z]/ { print $2 }')"})
	if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
		_wanted commands expl command compadd -a verbs
		return
	elif ((CURRENT == 2)); then
		specs=('--version[show the version and the commit]')
	elif ((${verbs[(Ie)$words[2]]})); then
		command=$words[2]
		shift words
		((CURRENT--))
	fi

	_agent_options
	case $command in
	report | diff) _arguments -S $specs '*:profile:_files' ;;
	annotate) _arguments -S $specs '1:function: ' '2:profile:_files' ;;
	help) _arguments $specs "1:command:($verbs)" ;;
	list) _arguments $specs '1:what:(events targets)' ;;
	record | stat | top) _arguments -S -A '-*' $specs '*:::command:_normal' ;;
	*) _arguments $specs ;;
	esac
}

_agent "$@"
