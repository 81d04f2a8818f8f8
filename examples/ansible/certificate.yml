# Requests a certificate of `kind` with `spec`, writes it to `file`, and notifies `handler` if the file changes.
- name: Request the {{ kind }} certificate
  ansible.builtin.uri:
    url: "{{ lookup('env', 'STEADYCERT_URL') }}/v1/{{ kind }}/certificates/{{ inventory_hostname }}?dry_run={{ ansible_check_mode }}"
    method: PUT
    headers:
      Authorization: Bearer {{ lookup('env', 'STEADYCERT_TOKEN') }}
    ca_path: "{{ lookup('env', 'STEADYCERT_CA_FILE') or omit }}"
    body: {spec: "{{ spec }}"}
    body_format: json
    status_code: [200, 201]
  delegate_to: localhost
  become: false
  register: response
  check_mode: false # Check mode would skip `uri`, so the request sets `dry_run` instead.
  changed_when: response.json.changed | default(false)

- name: Show why the {{ kind }} certificate changes
  ansible.builtin.debug:
    msg: {action: "{{ response.json.action }}", reasons: "{{ response.json.reasons }}", diff: "{{ response.json.diff }}"}
  when: ansible_diff_mode and response is changed

# This task notifies the handler, because after an automatic renewal the PUT is `unchanged` but the file is out of date.
- name: Write the {{ kind }} certificate
  ansible.builtin.copy:
    dest: "{{ file }}"
    content: |
      {{ '(a new certificate)' if not_yet_signed else (status.certificate + status.chain | default('')) | trim }}
    mode: "0644"
  vars:
    status: "{{ response.json.status }}"
    not_yet_signed: "{{ ansible_check_mode and response.json.action in ['created', 'reissued'] }}"
  notify: "{{ handler }}"
