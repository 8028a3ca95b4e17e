# shellcheck shell=bash
#
# Completion of agent(1). Commands and options are read from its --help, so they are never stale.

# Adds to COMPREPLY the lines of stdin that continue the word. `compgen -W` would expand them, and
# containers choose their own names, so those that the shell would have to quote are left out.
_agent_offer() {
	local line head=${1-}
	while read -r line; do
		[[ $head$line == "$current"* && $line =~ ^[[:alnum:]_./@+=-]+$ ]] &&
			COMPREPLY+=("$head$line")
	done
}

# _agent_words WORDS [HEAD]
_agent_words() {
	_agent_offer "${2-}" <<<"${1// /$'\n'}"
}

# The part of a list with commas that is already complete.
_agent_list_head() {
	echo "${current%"${current##*,}"}"
}

_agent_files() {
	compopt -o filenames 2>/dev/null
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$1" -- "$current")
}

# Prints a line for each spelling of each option: that, and its value's placeholder if it has one.
_agent_options() {
	"$agent" "$command" --help 2>/dev/null | awk '/^  (    )?--?[a-zA-Z]/ {
		last = $1 ~ /,$/ ? 2 : 1
		value = index($0, $last " " $(last + 1)) && $(last + 1) ~ /^[[A-Z]/ ? $(last + 1) : ""
		if (last == 2)
			print substr($1, 1, 2), value
		print $last, value
	}'
}

# _agent_targets AWK: runs that on each live target, with name, kind and cgroup set.
_agent_targets() {
	"$agent" list targets --json 2>/dev/null | awk -F '"' '
		$2 == "name" { name = $4 }
		$2 == "kind" { kind = $4 }
		$2 == "cgroup" { cgroup = $4; '"$1"' }' | sort -u
}

_agent_events() {
	"$agent" list events 2>/dev/null | awk '$4 == "works" { print $1 }'
}

_agent_formats() {
	"$agent" "$command" --help 2>/dev/null |
		sed -n '/^ *--format FORMAT/ { s/.*FORMAT//; s/, whatever.*/ speedscope/; s/,\| or / /g; p; }' | xargs
}

_agent_languages() {
	"$agent" report --only '' 2>&1 | sed -n 's/.*list any of //p' | tr -d ,
}

# _agent_value OPTION PLACEHOLDER
_agent_value() {
	case $1 in
	--format) _agent_words "$(_agent_formats)" ;;
	--only) _agent_words "$(_agent_languages)" "$(_agent_list_head)" ;;
	--by) _agent_words "function line file library" ;;
	--sort)
		_agent_words "self total"
		[[ $command == top ]] || _agent_words name
		;;
	--call-graph) _agent_words "dwarf fp lbr" ;;
	--sampler) _agent_words "auto bpf perf" ;;
	--group-by) _agent_words "cgroup process pid thread state none" "$(_agent_list_head)" ;;
	-e | --event) _agent_offer "$(_agent_list_head)" < <(_agent_events) ;;
	-p | --pid) _agent_offer "$(_agent_list_head)" < <(compgen -G '/proc/[0-9]*' | cut -c 7-) ;;
	--container) _agent_offer < <(_agent_targets 'if (kind !~ /^(unit|cgroup)$/) print name') ;;
	--pod) _agent_offer < <(_agent_targets 'if (kind == "kubernetes" && split(name, part, "/") > 1)
		print part[1] "/" part[2]') ;;
	--unit) _agent_offer < <(_agent_targets 'if (kind == "unit") print name') ;;
	--cgroup)
		if [[ $current == /sys/* ]]; then
			_agent_files -d
		else
			_agent_offer < <(_agent_targets 'print cgroup')
		fi
		;;
	--limit)
		compopt -o nospace 2>/dev/null
		_agent_words "counts= ring= stacks= files= cgroups= tables= names= profile="
		;;
	*)
		[[ $2 != FILE ]] || _agent_files -f
		[[ $2 != DIR ]] || _agent_files -d
		;;
	esac
}

# _agent_command INDEX: the command to profile begins at that word.
_agent_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)); then
		_agent_files -c
	else
		_agent_files -f
	fi
}

_agent() {
	local agent=${1/#\~\//$HOME/} command=record current=$2 commands option value i=1
	local -A placeholders
	COMPREPLY=()

	commands="record $("$agent" --help 2>/dev/null |
		awk '/^       agent [a-z]/ { printf "%s ", $2 }')"
	if ((COMP_CWORD > 1)) && [[ " $commands" == *" ${COMP_WORDS[1]} "* ]]; then
		command=${COMP_WORDS[i++]}
	fi
	while read -r option value; do
		placeholders[$option]=$value
	done < <(_agent_options)

	for (( ; i < COMP_CWORD; i++)); do
		option=${COMP_WORDS[i]}
		if [[ ${placeholders[$option]-} ]]; then
			# bash splits --format=html and cycles:u into three words.
			[[ ${COMP_WORDS[++i]} != = ]] || ((++i))
			((i < COMP_CWORD)) || { _agent_value "$option" "${placeholders[$option]}" && return; }
			while [[ ${COMP_WORDS[i + 1]-} == [:=] ]]; do ((i += 2)); done
			((i < COMP_CWORD)) || return 0
		elif [[ $command != record && $command != stat && $command != top ]]; then
			continue
		elif [[ $option == -- ]]; then
			_agent_command $((i + 1))
			return
		elif [[ $option != -* ]]; then
			_agent_command "$i"
			return
		fi
	done

	if ((COMP_CWORD == 1)); then
		_agent_words "$commands"
		[[ $current != -* ]] || _agent_words "--version ${!placeholders[*]}"
	elif [[ $current == -* ]]; then
		_agent_words "${!placeholders[*]}"
	else
		case $command in
		report | diff) _agent_files -f ;;
		annotate) ((COMP_CWORD == 2)) || _agent_files -f ;;
		help) ((COMP_CWORD > 2)) || _agent_words "$commands" ;;
		list) ((COMP_CWORD > 2)) || _agent_words "events targets" ;;
		stat | record) [[ ${COMP_WORDS[1]} != "$command" ]] || _agent_command "$COMP_CWORD" ;;
		*) _agent_words "${!placeholders[*]}" ;;
		esac
	fi
}

complete -F _agent agent
