# shellcheck shell=bash
# Commands, options and their choices come from --help, so this file lists none.

_gpubatch_sites() {
  local program profile
  program=$(readlink -f "$(type -P "$1")")
  for profile in "${program%/*}"/../share/gpubatch/*/sites/*.yaml; do
    [[ -f $profile ]] && basename "$profile" .yaml
  done
}

# Where this offers nothing, bash completes file names.
_gpubatch() {
  local program=${1/#\~\//$HOME/} word=$2 previous=$3 command=${COMP_WORDS[1]} choices
  # bash splits --device=cpu at the sign.
  if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi

  if [[ $COMP_CWORD == 1 || $command == help ]]; then
    choices=$("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z][a-z-]*) .*/\1/p')
    [[ $word != -* ]] || choices="--help --version"
  elif [[ $word == -* ]]; then
    choices=$("$program" help "$command" 2>/dev/null |
      sed -nE 's/^  (-[a-zA-Z][[ ,]+)?(--[a-z0-9-]+).*/\2/p')
    [[ $choices == *--help* ]] || choices+=" --help"
  elif [[ $previous == --site ]]; then
    choices=$(_gpubatch_sites "$program")
  elif [[ $previous =~ ^--[a-z0-9-]+$ ]]; then
    choices=$("$program" help "$command" 2>/dev/null |
      sed -nE "s/^  $previous ([a-z0-9]+(\|[a-z0-9]+)+)( .*|$)/\1/p" | tr '|' ' ')
  fi
  # Any run may be the last. Offering that word would hide the folders, so they are offered too.
  if [[ $word == l* && last == "$word"* ]] &&
    { [[ $previous == --after ]] || "$program" help "$command" 2>/dev/null | grep -q '^Usage: .*RUN'; }; then
    mapfile -t COMPREPLY < <(compgen -W last -d -- "$word")
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$word")
}

complete -o default -F _gpubatch gpubatch
