# Deploys a TLS certificate and an SSH host certificate to each host, using only built-in modules.
# Private keys stay on the hosts, and the token stays on the controller.
#
#   export STEADYCERT_URL=… STEADYCERT_TOKEN=…
#   ansible-playbook -i web.internal, site.yml --check --diff
- name: Keep certificates current
  hosts: all
  gather_facts: false
  vars:
    host_names: ["{{ inventory_hostname }}"]
    tls_folder: /etc/nginx/tls
    ssh_host_key: /etc/ssh/ssh_host_ed25519_key
    reload_command: [systemctl, reload]

  tasks:
    - name: Create the TLS directory
      ansible.builtin.file: {path: "{{ tls_folder }}", state: directory, mode: "0755"}

    - name: Generate the TLS key
      ansible.builtin.command:
        argv: [openssl, genpkey, -algorithm, EC, -pkeyopt, "ec_paramgen_curve:P-256", -out, "{{ tls_folder }}/web.key"]
        creates: "{{ tls_folder }}/web.key"
      register: tls_key

    - name: Read the TLS public key
      ansible.builtin.command:
        argv: [openssl, pkey, -pubout, -in, "{{ tls_folder }}/web.key"]
      register: tls_public_key
      when: not (ansible_check_mode and tls_key is changed)
      check_mode: false
      changed_when: false

    - name: Deploy the TLS certificate
      ansible.builtin.import_tasks: certificate.yml
      vars:
        kind: x509
        spec:
          sans: "{{ host_names }}"
          public_key: "{{ tls_public_key.stdout | default(none) }}" # In check mode, a new host has no key yet.
          auto_renew: true
        file: "{{ tls_folder }}/web.crt"
        handler: Reload nginx

    - name: Read the SSH host key
      ansible.builtin.slurp: {src: "{{ ssh_host_key }}.pub"}
      register: ssh_public_key

    - name: Deploy the SSH host certificate
      ansible.builtin.import_tasks: certificate.yml
      vars:
        kind: ssh
        spec:
          type: host
          principals: "{{ host_names }}"
          public_key: "{{ ssh_public_key.content | b64decode }}"
          auto_renew: true
        file: "{{ ssh_host_key }}-cert.pub"
        handler: Reload sshd

  handlers:
    - name: Reload nginx
      ansible.builtin.command: {argv: "{{ reload_command + ['nginx'] }}"}
    - name: Reload sshd
      ansible.builtin.command: {argv: "{{ reload_command + ['sshd'] }}"}
