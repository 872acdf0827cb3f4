# Bash completion for heapmon. The command knows its own options: given the words so far, `heapmon complete` prints
# what kind of word comes next, and then any choices, one a line.

_heapmon() {
  # shellcheck disable=SC2034  # _init_completion sets all of these.
  local cur prev words cword split
  _init_completion -s || return
  local command=${words[0]} typed=("${words[@]:1:cword-1}") answer
  __expand_tilde_by_ref command
  [[ $split == true ]] && typed+=("$prev=")
  mapfile -t answer < <("$command" complete -- "${typed[@]}" "$cur" 2>/dev/null)

  case ${answer[0]-} in
    words) mapfile -t COMPREPLY < <(compgen -W "${answer[*]:1}" -- "$cur") ;;
    files) _filedir ;;
    folders) _filedir -d ;;
    profiles) _filedir heapmon ;;
    pids) mapfile -t COMPREPLY < <(cd /proc && compgen -G "$cur*" -X '!+([0-9])') ;;
    program)
      # Bash's own list of words is also split at "=".
      local start=${answer[1]}
      while ((start < COMP_CWORD)) && [[ ${COMP_WORDS[start]} != "${words[answer[1]]}" ]]; do ((start++)); done
      _command_offset "$start"
      ;;
  esac
}

complete -F _heapmon heapmon
